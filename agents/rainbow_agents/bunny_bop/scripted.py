"""The `greedy` and `heuristic` players of Rainbow Bunny Bop."""

from rainbow_agents.policies.scripted import ScriptedPolicy
from rainbow_envs.bunny_bop.encoding import FIELDS
from rainbow_envs.bunny_bop.state import FLIP, START, WAIT
from rainbow_envs.core.cards import RAINBOW, WILD
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import compiled, inlined

BEFORE_MINE = RAINBOW - 1  # observations count colors from your top card


@compiled
def greedy(seen: Array, mask: Array, players: int) -> int:
    """Play on the first place that fits, or else flip."""
    for move in range(START, len(mask)):
        if mask[move]:
            return move
    return FLIP


@inlined
def rival_shows(seen: Array, field: int, players: int, steps: int) -> bool:
    shown = 0
    for rival in range(players - 1):
        shown |= int(seen[field + 8 * rival + steps])
    return shown != 0


@compiled
def heuristic(seen: Array, mask: Array, players: int) -> int:
    """Play if you can. Hold a card while rivals' top cards are about to make it fit."""
    at = FIELDS[players]
    for move in range(len(mask) - 1, START - 1, -1):  # the last place, to stay out of races
        if mask[move]:
            return move
    if mask[WAIT] and seen[at.pile_sizes] and not seen[at.top + WILD]:
        for steps in range(BEFORE_MINE, BEFORE_MINE - 2, -1):
            if not rival_shows(seen, at.rival_tops, players, steps):
                break
            if seen[at.wanted + steps]:
                return WAIT
    return FLIP


class Greedy(ScriptedPolicy):
    choose = greedy


class Heuristic(ScriptedPolicy):
    choose = heuristic
