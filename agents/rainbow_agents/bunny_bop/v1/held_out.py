"""The scripted rivals of suite 2. Nothing is trained or tuned on them. Their play never changes."""

from rainbow_agents.bunny_bop.scripted import (
    AFTER_MINE,
    BEFORE_MINE,
    MINE,
    about_to_fit,
    next_flip_fits,
    play_first,
    play_last,
    rivals_with,
    shows_a_color,
    whim,
)
from rainbow_agents.policies.scripted import ScriptedPolicy
from rainbow_envs.bunny_bop.encoding import FIELDS
from rainbow_envs.bunny_bop.state import FLIP, START, WAIT
from rainbow_envs.core.cards import RED, WILD
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import compiled

CLOSE_TO_WINNING = 5  # cards
SAVES_UNTIL = 12  # cards
GRUDGE_TICKS = 2


class Sprinter(ScriptedPolicy):
    """Never waits, picks its place at random, and leaves a crowded race for a sure flip."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        places = 0
        for move in range(START, len(mask)):
            places += int(mask[move] != 0)
        racers = rivals_with(seen, FIELDS[players].rival_tops, players, MINE)
        if mask[FLIP] and racers > places and next_flip_fits(seen, players):
            return FLIP
        passed = whim(seen, players, places)
        for move in range(START, len(mask)):
            if mask[move] and not passed:
                return move
            passed -= int(mask[move] != 0)
        return FLIP


class Lurker(ScriptedPolicy):
    """Mostly sits on a color that it has twice and that is one card away, whatever rivals show."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        at, move = FIELDS[players], play_last(mask)
        if move != FLIP or not mask[WAIT] or not shows_a_color(seen, players):
            return move
        is_next = seen[at.wanted + BEFORE_MINE] != 0 and not next_flip_fits(seen, players)
        return WAIT if is_next and seen[at.held + MINE] > 1 and whim(seen, players, 4) else FLIP


class Spoiler(ScriptedPolicy):
    """Flips past the card that a rival who is about to win cannot do without."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        at, move = FIELDS[players], play_last(mask)
        if not mask[WAIT] or not shows_a_color(seen, players):
            return move
        if move == FLIP:
            return WAIT if about_to_fit(seen, players, 1) else FLIP
        for seat in range(1, players):
            is_close = seen[at.cards_left + seat] <= min(CLOSE_TO_WINNING, seen[at.cards_left] - 1)
            if is_close and seen[at.held + 8 * seat + AFTER_MINE] and not seen[at.held + 8 * seat]:
                return FLIP
        return move


class Miser(ScriptedPolicy):
    """Keeps its wild and its last red for the second half of its deck."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        at, move = FIELDS[players], play_first(mask)
        if not mask[WAIT]:
            return move
        if move == FLIP:
            return WAIT if about_to_fit(seen, players, 2) else FLIP
        is_precious = seen[at.top + WILD] or (seen[at.top + RED] and seen[at.held + MINE] == 1)
        return FLIP if is_precious and seen[at.cards_left] > SAVES_UNTIL else move


class Dreamer(ScriptedPolicy):
    """Waits for cards that are about to fit, and sleeps through one tick in eight."""

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        move = play_last(mask)
        is_near = move == FLIP and about_to_fit(seen, players, 2)
        return WAIT if mask[WAIT] and (is_near or whim(seen, players, 8) == 0) else move


class Avenger(ScriptedPolicy):
    """Holds back its card when a rival has just held one back, as it sees from the history."""

    history = GRUDGE_TICKS

    @staticmethod
    @compiled
    def choose(seen: Array, mask: Array, players: int) -> int:
        at, move, size = FIELDS[players], play_first(mask), GRUDGE_TICKS * players
        if not mask[WAIT]:
            return move
        if move == FLIP:
            return WAIT if about_to_fit(seen, players, 1) else FLIP
        past_moves, past_kept = len(seen) - 3 * size, len(seen) - size
        for entry in range(size):
            held_back = seen[past_kept + entry] and seen[past_moves + entry] <= 1 + WAIT
            if held_back and entry % players:
                return move if rivals_with(seen, at.rival_tops, players, MINE) else WAIT
        return move
