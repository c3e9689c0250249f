"""The last moves, for the option `history`. Every card that a move names was seen by all."""

from typing import NamedTuple

from rainbow_envs.core.cards import RAINBOW, WILD, around
from rainbow_envs.core.history import NOTHING_YET, log, logged, shown_entries
from rainbow_envs.core.layout import Field, Layout, offsets_by_players
from rainbow_envs.core.record import Array, State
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


@inlined
def log_move(state: State, player: int, move: int) -> None:
    log(state, int(player) << _MOVE_BITS | int(move))


@inlined
def _unpacked(entry: int) -> tuple[int, int]:
    return entry >> _MOVE_BITS, entry & (1 << _MOVE_BITS) - 1


def past_moves(state: State) -> tuple[PastMove, ...]:
    entries = map(_unpacked, shown_entries(state))
    return tuple(PastMove(player, move_named(move)) for player, move in entries)


@inlined
def _slot_seen_by(card: int, seat: int, players: int, seats: int) -> int:
    place = place_of(card)
    face_up = 1 + around(place - UP, players - seat, players)
    return 1 + seats + place - ROW if place >= ROW else face_up if place >= UP else 0


@inlined
def _steps_to(card: int, first: int) -> int:
    return WILD if color_of(card) == WILD else around(color_of(card), RAINBOW - first, RAINBOW)


@compiled
def write_history(state: State, seat: int, out: Array, start: int) -> None:
    """Fill zeroed fields. A card that a move lacks writes a 0, which is quicker than a branch."""
    moves, players, seats = int(state.history), int(state.num_players), int(state.seats)
    at, first, places = _PER_MOVE[seats], next_color(state), 1 + seats + NUM_POWERS
    for age in range(moves):
        if logged(state, age) == NOTHING_YET:
            break
        player, move = _unpacked(logged(state, age))
        kind, card, other = parts_of(move)
        has_card, has_other = kind < POWER, (kind == SWAP) | (kind == KARMA)
        out[start + age * seats + around(player, players - seat, players)] = 1
        out[start + moves * at.past_kinds + age * KINDS + kind - BUILD] = 1
        power = min(card, NUM_POWERS - 1)
        out[start + moves * at.past_powers + age * NUM_POWERS + power] = kind == POWER
        row = start + moves * at.past_places + age * 2 * places
        out[row + _slot_seen_by(card, seat, players, seats)] = has_card
        out[row + places + _slot_seen_by(other, seat, players, seats)] = has_other
        row = start + moves * at.past_colors + age * 16
        out[row + _steps_to(card, first)] = has_card
        out[row + 8 + _steps_to(other, first)] = has_other
