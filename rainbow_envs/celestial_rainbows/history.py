"""The last moves, for the option `history`. Every card that a move names was seen by all."""

from typing import NamedTuple

import numpy as np

from rainbow_envs.core.cards import RAINBOW, WILD
from rainbow_envs.core.history import NOTHING_YET, log, logged, shown_entries
from rainbow_envs.core.layout import Field, Layout, offsets_by_players
from rainbow_envs.core.record import MAX_PLAYERS, Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from .moves import BUILD, END, KARMA, POWER, SWAP, parts_of
from .notation import Move, move_named
from .state import NUM_POWERS, ROW, UP, color_of, next_color, place_of

KINDS = END - BUILD + 1
_MOVE_BITS = 20


class PastMove(NamedTuple):
    player: int
    move: Move  # its `down` is that player's


def history_fields(moves: int, seats: int) -> tuple[Field, ...]:
    kinds, places = "build, swap, karma, last-resort, power or end", 1 + seats + NUM_POWERS
    return (
        Field("past_players", (moves, seats), 1, "history, newest move first: who made it"),
        Field("past_kinds", (moves, KINDS), 1, f"history: {kinds}"),
        Field("past_powers", (moves, NUM_POWERS), 1, "history: the power used"),
        Field("past_places", (moves, 2, places), 1, "history: each card's place; 0 is face-down"),
        Field("past_colors", (moves, 2, 8), 1, "history: each card's color"),
    )


# Each field's offset grows in step with the number of moves.
_PER_MOVE = offsets_by_players(lambda seats: Layout(*history_fields(1, seats)))


def _slots_of_places() -> Array:
    """`[seats, players, observer, place]` is where the observer's arrays have that place."""
    seats, players, observer, place = np.indices((*[MAX_PLAYERS + 1] * 3, ROW + NUM_POWERS))
    face_up = 1 + (place - UP - observer) % np.maximum(players, 1)
    slots = np.select([place >= ROW, place >= UP], [1 + seats + place - ROW, face_up])
    return np.asarray(slots, np.int8)


_SLOTS = _slots_of_places()
_STEPS = np.array([[*(np.arange(RAINBOW) - first) % RAINBOW, WILD] for first in range(RAINBOW)])


@inlined
def log_move(state: State, player: int, move: int) -> None:
    log(state, int(player) << _MOVE_BITS | int(move))


@inlined
def _unpacked(entry: int) -> tuple[int, int]:
    return entry >> _MOVE_BITS, entry & (1 << _MOVE_BITS) - 1


def past_moves(state: State) -> tuple[PastMove, ...]:
    entries = map(_unpacked, shown_entries(state))
    return tuple(PastMove(player, move_named(move)) for player, move in entries)


@compiled
def write_history(state: State, seat: int, out: Array, start: int) -> None:
    """Fill zeroed fields. A card that a move lacks writes a 0, which is quicker than a branch."""
    moves, seats = int(state.history), int(state.seats)
    at, places = _PER_MOVE[seats], 1 + seats + NUM_POWERS
    slots, steps = _SLOTS[seats, state.num_players, seat], _STEPS[next_color(state)]
    for age in range(moves):
        entry = logged(state, age)
        if entry == NOTHING_YET:
            break
        player, move = _unpacked(entry)
        kind, card, other = parts_of(move)
        has_card, has_other = kind < POWER, (kind == SWAP) | (kind == KARMA)
        out[start + age * seats + int(slots[UP + player]) - 1] = 1
        out[start + moves * at.past_kinds + age * KINDS + kind - BUILD] = 1
        if kind == POWER:
            out[start + moves * at.past_powers + age * NUM_POWERS + card] = 1
        row = start + moves * at.past_places + age * 2 * places
        out[row + int(slots[place_of(card)])] = has_card
        out[row + places + int(slots[place_of(other)])] = has_other
        row = start + moves * at.past_colors + age * 16
        out[row + int(steps[color_of(card)])] = has_card
        out[row + 8 + int(steps[color_of(other)])] = has_other
