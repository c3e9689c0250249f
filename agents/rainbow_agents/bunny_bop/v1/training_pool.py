"""Scripted rivals to train against in `bunny_bop_v1`."""

from rainbow_agents.bunny_bop.scripted import (
    AFTER_MINE,
    BEFORE_MINE,
    MINE,
    about_to_fit,
    play_first,
    play_last,
    rivals_with,
    shows_a_color,
    whim,
)
from rainbow_agents.policies.scripted import ScriptedPolicy
from rainbow_envs.bunny_bop.encoding import FIELDS
from rainbow_envs.bunny_bop.state import FLIP, WAIT
from rainbow_envs.core.cards import RAINBOW, WILD
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import compiled

LAST_CARDS = 3


class Racer(ScriptedPolicy):
    """Plays at once, on the last place that fits, and never waits."""

    reads_observation = False

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        return play_last(mask)


class Waiter(ScriptedPolicy):
    """Waits for any card that the rivals' top cards or next flips could make fit."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        at, move = FIELDS[players], play_first(mask)
        if move != FLIP or not mask[WAIT] or not shows_a_color(seen, players):
            return move
        is_coming = rivals_with(seen, at.rival_flips, players, BEFORE_MINE) != 0
        is_near = about_to_fit(seen, players, 3) or (
            is_coming and seen[at.wanted + BEFORE_MINE] != 0
        )
        return WAIT if is_near else FLIP


class Blocker(ScriptedPolicy):
    """Sits on a card that fits while a rival who is ahead shows the next color."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        at, move = FIELDS[players], play_first(mask)
        if move == FLIP or not mask[WAIT] or not shows_a_color(seen, players):
            return move
        if rivals_with(seen, at.rival_tops, players, MINE) or seen[at.wanted + AFTER_MINE]:
            return move  # the way is open in any case
        for rival in range(players - 1):
            is_ahead = seen[at.cards_left + 1 + rival] < seen[at.cards_left]
            if is_ahead and seen[at.rival_tops + 8 * rival + AFTER_MINE]:
                return WAIT
        return move


class Hoarder(ScriptedPolicy):
    """Saves its wild for the end, and a color's last card while it has three of another."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        at = FIELDS[players]
        if not mask[WAIT] or seen[at.cards_left] <= LAST_CARDS:
            return play_last(mask)
        is_scarce = False
        for color in range(RAINBOW):
            is_scarce |= seen[at.held + MINE] == 1 and seen[at.held + color] > 2
        return FLIP if is_scarce or seen[at.top + WILD] else play_last(mask)


class Fumbler(ScriptedPolicy):
    """Plays like `greedy`, but now and then makes any legal move."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        move = whim(seen, players, 5 * len(mask))
        return move if move < len(mask) and mask[move] else play_first(mask)


class Sidestepper(ScriptedPolicy):
    """Takes the first and the last place by turns, and waits one card ahead."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        move = play_last(mask) if seen[FIELDS[players].cards_left] & 1 else play_first(mask)
        return WAIT if move == FLIP and mask[WAIT] and about_to_fit(seen, players, 1) else move
