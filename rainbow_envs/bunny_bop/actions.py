"""Moves as numbered actions: one action a move."""

from rainbow_envs.bunny_bop.legality import legal_moves
from rainbow_envs.bunny_bop.notation import MOVES
from rainbow_envs.bunny_bop.options import stacks_for
from rainbow_envs.bunny_bop.state import STACK
from rainbow_envs.core.layout import Field, Layout
from rainbow_envs.core.record import Array, State
from rainbow_envs.jit.compiling import inlined
from rainbow_envs.jit.intrinsics import put_word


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
def write_legal(state: State, seat: int, legal: Array) -> None:
    put_word(legal, 0, legal_moves(state, seat))
