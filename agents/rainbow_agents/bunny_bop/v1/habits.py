"""What a rival tends to do, inferred from its moves in this game.

`habits[situation, style, choice]` holds the chances of some known styles. A rival is taken for one
of them, by Bayes' rule, with each theme's chances bent towards what it has really chosen. So a
stranger who is like no known style is still learned, a theme at a time.
"""

import numpy as np

from rainbow_agents.bunny_bop.v1.situations import CHOICES, DETAIL_BITS, THEMES, choice_of_place
from rainbow_envs.bunny_bop.legality import is_out_of_patience, legal_moves
from rainbow_envs.bunny_bop.state import FLIP, START, WAIT
from rainbow_envs.core.cards import bit
from rainbow_envs.core.record import Array, State
from rainbow_envs.core.rng import random_fraction
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import count_bits, lowest_bit, nth_bit

MAX_STYLES = 16
TABLE_KINDS = 2
PLAY = START  # as a choice, beside FLIP and WAIT
FIRST, MIDDLE, LAST = range(CHOICES)
NO_CHOICE = -1
TRUST = 1.0  # a known style counts for as much as this many of a rival's own choices
FLOOR = 0.02  # so that one odd move rules no style out

#: What is remembered of a seat. Policies' memories are rows of float32, and start at zero.
RIVAL = np.dtype(
    (
        np.record,
        [
            ("situation", "f4"),  # as the last tick began
            ("legal", "f4"),
            ("evidence", "f4", MAX_STYLES),  # the log of each style's likelihood
            ("chosen", "f4", (THEMES, CHOICES)),
            ("expected", "f4", (MAX_STYLES, THEMES, CHOICES)),  # had it been of that style
        ],
    )
)


@inlined
def table_kind(players: int) -> int:
    """Habits are kept twice, since two players play quite another game than more do."""
    return int(players > 2)


@inlined
def choices_in(legal: int, move: int) -> tuple[int, int]:
    """A move as two choices: what to do, and where. Either may have been forced."""
    places = int(legal) >> START << START
    act = min(int(move), PLAY) if legal & bit(WAIT) else NO_CHOICE
    if move < START or count_bits(places) == 1:
        return act, NO_CHOICE
    return act, FIRST if move == lowest_bit(places) else LAST if places >> move == 1 else MIDDLE


@inlined
def odds(habits: Array, rival: State, style: int, situation: int, choice: int) -> float:
    theme = situation >> DETAIL_BITS
    bend = (rival.chosen[theme, choice] + TRUST) / (rival.expected[style, theme, choice] + TRUST)
    return float(habits[situation, style, choice] * bend)


@compiled
def _note(habits: Array, rival: State, situation: int, chosen: int) -> None:
    theme = situation >> DETAIL_BITS
    for style in range(habits.shape[1]):
        total = 0.0
        for choice in range(CHOICES):
            total += odds(habits, rival, style, situation, choice)
        chance = odds(habits, rival, style, situation, chosen) / total
        rival.evidence[style] += np.log(chance + FLOOR)
        for choice in range(CHOICES):
            rival.expected[style, theme, choice] += habits[situation, style, choice]
    rival.chosen[theme, chosen] += 1


@compiled
def learn(habits: Array, rival: State, move: int) -> None:
    """Take in the move that a rival made in its remembered situation."""
    act, place = choices_in(int(rival.legal), move)
    if act != NO_CHOICE:
        _note(habits, rival, int(rival.situation), act)
    if place != NO_CHOICE:
        _note(habits, rival, choice_of_place(int(rival.situation)), place)


@compiled
def write_beliefs(rival: State, beliefs: Array) -> None:
    """The chance that the rival is of each style."""
    best, total = rival.evidence[0], 0.0
    for style in range(len(beliefs)):
        best = max(best, rival.evidence[style])
    for style in range(len(beliefs)):
        beliefs[style] = np.exp(rival.evidence[style] - best)
        total += beliefs[style]
    for style in range(len(beliefs)):
        beliefs[style] /= total


@inlined
def _choose(habits: Array, rival: State, style: int, situation: int, fraction: float) -> int:
    first = odds(habits, rival, style, situation, 0)
    second = first + odds(habits, rival, style, situation, 1)
    mark = fraction * (second + odds(habits, rival, style, situation, 2))
    return int(mark >= first) + int(mark >= second)


@inlined
def _place_for(legal: int, choice: int) -> int:
    places = legal >> START << START
    return nth_bit(places, (count_bits(places) - 1) * choice // 2)


@compiled
def draw_move(
    state: State, seat: int, situation: int, habits: Array, rival: State, style: int
) -> int:
    """It always takes two random numbers, so that simulations with one seed stay in step."""
    whether, where, legal = random_fraction(state), random_fraction(state), legal_moves(state, seat)
    act = PLAY if is_out_of_patience(state) else _choose(habits, rival, style, situation, whether)
    if act != PLAY:
        return act
    if not legal >> START:
        return FLIP
    return _place_for(legal, _choose(habits, rival, style, choice_of_place(situation), where))


@inlined
def _commonest(chances: Array) -> int:
    best = int(chances[1] > chances[0])
    return 2 if chances[2] > chances[best] else best


@compiled
def usual_move(state: State, seat: int, situation: int, habits: Array, style: int) -> int:
    legal = legal_moves(state, seat)
    act = PLAY if is_out_of_patience(state) else _commonest(habits[situation, style])
    if act != PLAY:
        return act
    if not legal >> START:
        return FLIP
    return _place_for(legal, _commonest(habits[choice_of_place(situation), style]))
