"""The random generator that each game owns: SplitMix64, alike on every platform and version."""

import hashlib
import secrets

from rainbow_envs.core.record import Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import wrapping_product
from rainbow_envs.support.checks import whole_number

MAX_SEED = (1 << 64) - 1
_GOLDEN = 0x9E3779B97F4A7C15
_NEXT_GAME = 0xD1B54A32D192ED03


@inlined
def mix(value: int) -> int:
    """Scramble an unsigned 64-bit number."""
    value = int(value) + _GOLDEN & MAX_SEED
    value = wrapping_product(value ^ value >> 30, 0xBF58476D1CE4E5B9)
    value = wrapping_product(value ^ value >> 27, 0x94D049BB133111EB)
    return value ^ value >> 31


@inlined
def seed_game(state: State, seed: int) -> None:
    state.seed = seed
    state.rng = mix(seed)


@inlined
def next_seed(seed: int) -> int:
    """The seed of the following game. It does not depend on how this one was played."""
    return mix(int(seed) ^ _NEXT_GAME)


@inlined
def random_bits(state: State) -> int:
    """53 random bits, as a signed integer."""
    drawn = mix(state.rng)
    state.rng = int(state.rng) + _GOLDEN & MAX_SEED
    return drawn >> 11 & (1 << 53) - 1


@inlined
def random_below(state: State, limit: int) -> int:
    """A whole number below `limit`, which is under 1,024. The bias is under 2**-43."""
    return random_bits(state) * int(limit) >> 53


@inlined
def random_fraction(state: State) -> float:
    return random_bits(state) / (1 << 53)


@compiled
def shuffle(state: State, items: Array, start: int, stop: int) -> None:
    for last in range(int(stop) - 1, int(start), -1):
        other = start + random_below(state, last - start + 1)
        items[last], items[other] = items[other], items[last]


def checked_seed(seed: object) -> int:
    """A valid seed; a fresh one for `None`."""
    return secrets.randbits(64) if seed is None else whole_number(seed, "seed", 0, MAX_SEED)


def derive_seed(*parts: object) -> int:
    """A seed for one purpose. It is one-way, so it tells nothing about the seeds for others."""
    digest = hashlib.sha256("/".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[:8], "little") >> 1


def independent_seeds(seed: int | None, count: int) -> list[int]:
    """A seed for each of many games, such that another `seed` shares no deal with them.

    Args:
        seed: The seed that they are derived from. `None` draws a fresh one.
        count: How many seeds to return.
    """
    seed = checked_seed(seed)
    return [derive_seed("game", seed, n) for n in range(whole_number(count, "count", 1, 1 << 24))]
