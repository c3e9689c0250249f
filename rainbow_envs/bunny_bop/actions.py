"""Moves as numbered actions: one action a move."""

from rainbow_envs.core.layout import Field, Layout
from rainbow_envs.core.record import Array, State
from rainbow_envs.jit.compiling import inlined
from rainbow_envs.jit.intrinsics import put_word
from .history import log_tick
from .legality import legal_moves, plays
from .notation import MOVES
from .options import stacks_for
from .rules import play_tick
from .state import STACK


def action_layout(players: int) -> Layout:
    return Layout(
        Field("flip", (), 1, "turn up your next card"),
        Field("wait", (), 1, "do nothing"),
        Field("start", (), 1, "begin a stack with your top card"),
        Field("stack", (stacks_for(players),), 1, "play your top card on a stack"),
    )


def action_names(players: int) -> tuple[str, ...]:
    return MOVES[: STACK + stacks_for(players)]


@inlined
def apply_actions(state: State, actions: Array) -> None:
    could_play = 0
    for seat in range(state.num_players if state.logs_moves else 0):
        could_play |= int(plays(state, seat) != 0) << seat
    play_tick(state, actions)
    if state.logs_moves:
        log_tick(state, actions, state.shed, could_play & ~int(state.shed))


@inlined
def write_legal(state: State, seat: int, legal: Array) -> None:
    put_word(legal, 0, legal_moves(state, seat))
