"""The cards to come, as far as everyone has seen them, for the option `foresight`."""

import numpy as np

from rainbow_envs.core.cards import (
    NO_CARD,
    RAINBOW,
    WILD_BIT,
    around,
    cards_from,
    colors_from,
    colors_in,
    one,
)
from rainbow_envs.core.layout import Field, MemoryField
from rainbow_envs.core.record import Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import put_word
from .state import pile_card, remembered_flip

# A card's entries: its color, then two flags. A network would have to learn the flags as
# products of the color and `wanted`, once for every seat and depth.
_FITS, _FITS_NEXT, _CARD_SIZE = 8, 9, 10

#: `ONE_HOT[first, 1 + card]` is a card counted from `first`, and 0 for NO_CARD.
ONE_HOT = np.array(
    [[0, *(cards_from(first, one(card)) for card in range(8))] for first in range(RAINBOW)]
)


def foresight_fields(cards: int, seats: int) -> tuple[Field, ...]:
    shape = seats, cards, _CARD_SIZE
    return (
        MemoryField("next_flips", shape, 1, "memory: each seat's next flips, soonest first"),
        MemoryField("under_top", shape, 1, "memory: the cards under each seat's top, downwards"),
    )


@inlined
def _put_card(out: Array, start: int, card: int, first: int, wanted: int) -> None:
    put_word(out, start, ONE_HOT[first, 1 + card])
    fits, fits_next = wanted | WILD_BIT, colors_from(RAINBOW - 1, wanted) | WILD_BIT
    color = 1 << 1 + card >> 1  # as a set, which is empty for NO_CARD
    out[start + _FITS], out[start + _FITS_NEXT] = color & fits != 0, color & fits_next != 0


@compiled
def write_foresight(state: State, seat: int, first: int, memory: bool, out: Array) -> None:
    """Fill `out` with both fields, for as many cards as it has room for."""
    players, seats, wanted = int(state.num_players), int(state.seats), colors_in(state.wanted)
    cards = len(out) // (2 * _CARD_SIZE * seats)
    for offset in range(seats):
        other, is_shown = around(seat, offset, players), memory and offset < players
        for depth in range(cards):
            flip = remembered_flip(state, other, depth) if is_shown else NO_CARD
            under = pile_card(state, other, 1 + depth) if is_shown else NO_CARD
            start = (offset * cards + depth) * _CARD_SIZE
            _put_card(out, start, flip, first, wanted)
            _put_card(out, len(out) // 2 + start, under, first, wanted)
