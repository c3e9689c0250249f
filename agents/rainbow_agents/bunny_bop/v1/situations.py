"""The situations that a seat can be in, told apart finely enough to predict what it does.

A situation is a *theme* and eight details. It offers three choices: to flip, wait or play, or in
the theme PLACE, the first, a middle or the last of several places that fit.
"""

from rainbow_envs.bunny_bop.state import pile_card
from rainbow_envs.core.cards import RAINBOW, WILD, around, colors_from, colors_in, count, one
from rainbow_envs.core.layout import Field, Layout
from rainbow_envs.core.record import Array, State
from rainbow_envs.jit.compiling import compiled, inlined

_THEMES = {
    "race": "its card fits, and a rival shows the same color",
    "harmless": "its card fits, and the next color is wanted already",
    "key": "its card fits, and would open the way for the next color",
    "supplied": "a rival shows the one card that its own lacks",
    "chained": "rivals show the two cards that its own lacks",
    "coming": "a rival's next flip is the one card that its own lacks",
    "near": "its card lacks one, which is nowhere in sight",
    "far": "its card lacks more",
    "colorless": "it shows a wild, or no card",
    "place": "it plays, and has a choice of places",
}
THEMES, DETAIL_BITS, CHOICES = len(_THEMES), 8, 3
RACE, HARMLESS, KEY, SUPPLIED, CHAINED, COMING, NEAR, FAR, COLORLESS, PLACE = range(THEMES)
SITUATIONS = Layout(*(Field(name, (1 << DETAIL_BITS,), 1, text) for name, text in _THEMES.items()))

FEW_CARDS = 5
STALL = 2  # ticks
_ONE_BEFORE, _TWO_BEFORE = 1 << RAINBOW - 1, 1 << RAINBOW - 2  # of colors counted from a card


@inlined
def _card(color: int) -> int:
    return one(color) if color >= 0 else 0


@inlined
def _where_it_fits(state: State, seat: int, leader: int, shown: int, wanted: int) -> int:
    top = int(state.top[seat])
    after = around(top, 1, RAINBOW)
    theme = RACE if shown & 1 else HARMLESS if wanted & 2 else KEY
    details = theme << 1 | int(shown & 2 != 0)
    details = details << 1 | int(state.total[leader] < state.total[seat])
    details = details << 1 | int(state.total[leader] <= FEW_CARDS)
    is_needed = count(state.held[leader], after) > 0 and count(state.held[leader], top) == 0
    details = details << 1 | int(is_needed)
    return details << 1 | int(pile_card(state, seat, 1) == after or state.next_flip[seat] == after)


@inlined
def _where_it_does_not(state: State, seat: int, shown: int, coming: int, wanted: int) -> int:
    if wanted & _ONE_BEFORE:
        theme = SUPPLIED if shown & _ONE_BEFORE else COMING if coming & _ONE_BEFORE else NEAR
    else:
        theme = CHAINED if wanted & shown & _TWO_BEFORE and shown & _ONE_BEFORE else FAR
    details = theme << 1 | shown & 1
    details = details << 1 | int(state.total[seat] <= FEW_CARDS)
    details = details << 1 | int(state.total[seat] <= 2)
    details = details << 1 | int(wanted & (shown | coming) & _TWO_BEFORE != 0)
    return details << 1 | int(state.next_flip[seat] < 0)


@compiled
def write_situations(state: State, out: Array) -> None:
    """Each seat's situation, as it chooses whether to flip, wait or play."""
    tops = flips = leader = 0
    second = 1
    for seat in range(state.num_players):
        tops, flips = tops + _card(state.top[seat]), flips + _card(state.next_flip[seat])
        if state.total[seat] < state.total[leader]:
            leader, second = seat, leader
        elif seat != leader and state.total[seat] < state.total[second]:
            second = seat
    for seat in range(state.num_players):
        top, flip = int(state.top[seat]), int(state.next_flip[seat])
        if top < 0 or top == WILD:
            out[seat] = COLORLESS << DETAIL_BITS | int(top == WILD)
            continue
        wanted = colors_from(top, colors_in(state.wanted))
        shown = colors_from(top, colors_in(tops - one(top)))
        if wanted & 1:
            index = _where_it_fits(state, seat, second if seat == leader else leader, shown, wanted)
        else:
            coming = colors_from(top, colors_in(flips - _card(flip)))
            index = _where_it_does_not(state, seat, shown, coming, wanted)
        index = index << 1 | int(count(state.held[seat], top) > 1)
        index = index << 1 | int(flip == WILD or (flip >= 0 and count(state.wanted, flip) > 0))
        out[seat] = index << 1 | int(state.idle >= STALL)


@inlined
def choice_of_place(situation: int) -> int:
    """The situation of a seat that goes on to play, and has several places."""
    return PLACE << DETAIL_BITS | int(situation) >> DETAIL_BITS
