"""The `heuristic` of `bunny_bop_v1`, which waits only where that beats a flip."""

from rainbow_agents.bunny_bop.scripted import MINE, about_to_fit, play_last, rivals_with
from rainbow_agents.policies.scripted import ScriptedPolicy
from rainbow_envs.bunny_bop.encoding import FIELDS
from rainbow_envs.bunny_bop.state import FLIP, STACK, START, WAIT
from rainbow_envs.core.cards import RAINBOW, WILD
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import compiled

CROWD = 6  # players
MANY_COLORS = 4  # with this many wanted, most flips fit


@compiled
def _place_for_wild(seen: Array, mask: Array, players: int) -> int:
    """A wild takes a real card's place, so it goes where the player has least to lose."""
    at, best, fewest = FIELDS[players], FLIP, 1 << 7
    for place in range(len(mask) - STACK):
        height = seen[at.heights + place]
        move = STACK + place if height else START
        for color in range(RAINBOW):
            if color == height and mask[move] and seen[at.held + color] <= fewest:
                best, fewest = move, int(seen[at.held + color])
    return best


class Heuristic(ScriptedPolicy):
    """Plays if it can, and holds a card that is about to fit, unless a crowd would race it."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        at, move = FIELDS[players], play_last(mask)  # the last place, to stay out of races
        if seen[at.top + WILD]:
            return _place_for_wild(seen, mask, players)
        if move != FLIP or not mask[WAIT]:
            return move
        if players < CROWD:
            return WAIT if about_to_fit(seen, players, 2) else FLIP
        wanted = 0
        for color in range(RAINBOW):
            wanted += int(seen[at.wanted + color] != 0)
        if wanted >= MANY_COLORS or rivals_with(seen, at.rival_tops, players, MINE):
            return FLIP
        return WAIT if about_to_fit(seen, players, 1) else FLIP
