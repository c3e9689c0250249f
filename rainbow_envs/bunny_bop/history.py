"""The last ticks, for the option `history`. A tick is one number, with a byte a seat."""

from typing import NamedTuple

import numpy as np

from rainbow_envs.core.history import log, logged, shown_entries
from rainbow_envs.core.layout import Field
from rainbow_envs.core.record import MAX_PLAYERS, Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import put_word
from .notation import MOVES
from .options import stacks_for
from .state import STACK

_MOVE, _LANDED, _KEPT = 0xF, 4, 5  # a seat's byte: 1 + its move, and two bits
_EACH_SEAT = np.array([sum(1 << 8 * seat for seat in range(n)) for n in range(MAX_PLAYERS + 1)])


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


@inlined
def _write_field(state: State, seat: int, out: Array, start: int, shift: int, bits: int) -> None:
    """Each tick's word spills zeros into what is written next."""
    players, seats = int(state.num_players), int(state.seats)
    wanted, turn = int(_EACH_SEAT[players]) * bits, 8 * (players - seat - 1)
    for age in range(state.history):
        entry, index = logged(state, age), start + age * seats
        word = (entry >> 8 * seat | entry << turn << 8) >> shift & wanted
        if index + 8 <= len(out):
            put_word(out, index, word)
        else:
            for offset in range(seats):
                out[index + offset] = word >> 8 * offset & 0xFF


@compiled
def write_history(state: State, seat: int, out: Array, start: int) -> None:
    size = int(state.history) * int(state.seats)
    _write_field(state, seat, out, start, 0, _MOVE)
    _write_field(state, seat, out, start + size, _LANDED, 1)
    _write_field(state, seat, out, start + 2 * size, _KEPT, 1)
