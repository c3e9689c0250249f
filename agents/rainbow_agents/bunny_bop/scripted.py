"""`greedy`, v0's `heuristic`, and what all scripted players read from an observation and a mask.

Colors are counted from the observer's top card, as observations count them.
"""

from rainbow_agents.policies.scripted import ScriptedPolicy
from rainbow_envs.bunny_bop.encoding import FIELDS
from rainbow_envs.bunny_bop.state import FLIP, START, WAIT
from rainbow_envs.core.cards import RAINBOW, WILD
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import mix
from rainbow_envs.jit.compiling import compiled, inlined

MINE, AFTER_MINE, BEFORE_MINE = 0, 1, RAINBOW - 1
_PRIME = (1 << 31) - 1


@inlined
def play_first(mask: Array) -> int:
    """The first place that fits, or else a flip."""
    for move in range(START, len(mask)):
        if mask[move]:
            return move
    return FLIP


@inlined
def play_last(mask: Array) -> int:
    """The last place that fits, or else a flip."""
    for move in range(len(mask) - 1, START - 1, -1):
        if mask[move]:
            return move
    return FLIP


@inlined
def shows_a_color(seen: Array, players: int) -> bool:
    """Whether the observer has a top card, and it is no wild."""
    at = FIELDS[players]
    return bool(seen[at.pile_sizes] and not seen[at.top + WILD])


@inlined
def rivals_with(seen: Array, field: int, players: int, color: int) -> int:
    """How many rivals have this color in `rival_tops` or `rival_flips`."""
    rivals = 0
    for rival in range(players - 1):
        rivals += int(seen[field + 8 * rival + color] != 0)
    return rivals


@inlined
def next_flip_fits(seen: Array, players: int) -> bool:
    at = FIELDS[players]
    fits = seen[at.flips + WILD] != 0
    for color in range(RAINBOW):
        fits |= seen[at.flips + color] != 0 and seen[at.wanted + color] != 0
    return bool(fits)


@compiled
def about_to_fit(seen: Array, players: int, steps: int) -> bool:
    """Whether at most `steps` of the rivals' top cards lead from a stack to the observer's."""
    at = FIELDS[players]
    for color in range(BEFORE_MINE, BEFORE_MINE - steps, -1):
        if not rivals_with(seen, at.rival_tops, players, color):
            return False
        if seen[at.wanted + color]:
            return shows_a_color(seen, players)
    return False


@compiled
def whim(seen: Array, players: int, limit: int) -> int:
    """A number below `limit` that looks random, though the observation settles it."""
    at, key = FIELDS[players], 0
    for index in range(at.top, at.held):
        key = (key * 31 + int(seen[index])) % _PRIME
    for index in range(at.cards_left, len(seen)):
        key = (key * 31 + int(seen[index])) % _PRIME
    return (mix(key) >> 40 & 0xFFFF) * limit >> 16


@compiled
def greedy(seen: Array, mask: Array, players: int) -> int:
    return play_first(mask)


@compiled
def heuristic(seen: Array, mask: Array, players: int) -> int:
    move = play_last(mask)  # the last place, to stay out of races
    return WAIT if move == FLIP and mask[WAIT] and about_to_fit(seen, players, 2) else move


class Greedy(ScriptedPolicy):
    """Plays on the first place that fits, or else flips."""

    choose = staticmethod(greedy)
    reads_observation = False


class Heuristic(ScriptedPolicy):
    """Plays if it can, and holds a card while rivals' top cards are about to make it fit."""

    choose = staticmethod(heuristic)
