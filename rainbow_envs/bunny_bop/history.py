"""The last ticks, for the option `history`. A tick is one number, with a byte a seat."""

from typing import NamedTuple

from rainbow_envs.core.cards import EACH_BYTE
from rainbow_envs.core.history import log, logged, shown_entries
from rainbow_envs.core.layout import Field
from rainbow_envs.core.record import Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import put_word
from .notation import MOVES
from .options import stacks_for
from .state import STACK, seats_from

_MOVE, _LANDED, _KEPT = 0xF, 4, 5  # a seat's byte: 1 + its move, and two bits
HISTORY_SIZE = 3  # entries for each tick and seat


class PastMove(NamedTuple):
    player: int
    move: str
    landed: bool  # its card reached a stack
    kept: bool  # its top card fitted and stayed on the pile: held back, or beaten in a race


def history_fields(ticks: int, seats: int) -> tuple[Field, ...]:
    shape, most = (ticks, seats), STACK + stacks_for(seats)
    return (
        Field("past_moves", shape, most, "history, newest tick first: 1 + each seat's action"),
        Field("past_landed", shape, 1, "history: whether its card reached a stack"),
        Field("past_kept", shape, 1, "history: whether its top card fitted, yet stayed"),
    )


@inlined
def log_tick(state: State, moves: Array, landed: int, kept: int) -> None:
    """`landed` and `kept` have a bit a seat."""
    entry = 0
    for seat in range(state.num_players):
        flags = (int(landed) >> seat & 1) << _LANDED | (int(kept) >> seat & 1) << _KEPT
        entry |= (1 + int(moves[seat]) | flags) << 8 * seat
    log(state, entry)


def past_moves(state: State) -> tuple[tuple[PastMove, ...], ...]:
    return tuple(
        tuple(
            PastMove(seat, MOVES[(b & _MOVE) - 1], bool(b >> _LANDED & 1), bool(b >> _KEPT & 1))
            for seat, b in enumerate(entry.to_bytes(int(state.num_players), "little"))
        )
        for entry in shown_entries(state)
    )


@compiled
def write_history(state: State, seat: int, out: Array, start: int) -> None:
    """Ticks, turned to begin at `seat`, are gathered into words. Each fills all three fields."""
    players, width = int(state.num_players), 8 * int(state.seats)
    size, word, filled = int(state.history) * int(state.seats), 0, 0
    for age in range(state.history):
        tick = seats_from(seat, logged(state, age), players)
        word, filled = word | tick << filled, filled + width
        if filled >= 64:
            put_word(out, start, word & EACH_BYTE * _MOVE)
            put_word(out, start + size, word >> _LANDED & EACH_BYTE)
            put_word(out, start + 2 * size, word >> _KEPT & EACH_BYTE)
            start, filled = start + 8, filled - 64
            word = tick >> width - filled - 8 >> 8
    for index in range(start, start + filled // 8):
        out[index] = word & _MOVE
        out[index + size], out[index + 2 * size] = word >> _LANDED & 1, word >> _KEPT & 1
        word >>= 8
