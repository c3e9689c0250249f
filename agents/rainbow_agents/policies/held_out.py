"""Noticing a held-out player that is called by a policy which a run or a dataset learns from."""

from contextlib import suppress
from weakref import WeakValueDictionary

from rainbow_envs.seating.policy import BEING_ASKED
from rainbow_envs.support.checks import normalized
from rainbow_envs.support.errors import InputError

HELD_OUT, TRAINING_POOL, HELD_OUT_3 = "held-out", "training-pool", "held-out-3"
#: For each held-out pool, the one to train with in its place.
TRAINING_POOLS = {HELD_OUT: TRAINING_POOL, HELD_OUT_3: "training-pool-3"}
POOLS = tuple(pool for pair in TRAINING_POOLS.items() for pool in pair)
_learned_from: WeakValueDictionary[tuple[int, str], object] = WeakValueDictionary()


def watch(policy: object, name: str) -> None:
    """From now on, a held-out player refuses to play for this policy."""
    with suppress(TypeError):  # not every object can be referred to weakly
        _learned_from[id(policy), name] = policy


def note_call(player: str | None) -> None:
    """A policy calls this as it plays, with its name in the held-out pool if it has one."""
    if player is not None:
        for identity, name in list(_learned_from):
            if identity == id(BEING_ASKED.get()):
                raise refusal(player, name)


def refusal(player: str, name: str) -> InputError:
    what = "is" if normalized(player) == normalized(name) else f"holds {player}, which is"
    return InputError(
        f"{name} {what} held out for the benchmark, and learning from it would spoil "
        f"your figures; use the players of {TRAINING_POOLS[player.partition('/')[0]]}"
    )
