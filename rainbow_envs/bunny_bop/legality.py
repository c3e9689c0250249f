"""Which moves a seat may make, judged on the table as the tick begins."""

from rainbow_envs.core.cards import WILD, bit
from rainbow_envs.core.record import State
from rainbow_envs.jit.compiling import inlined
from .state import ENDLESS, FLIP, STACK, START, WAIT


@inlined
def is_out_of_patience(state: State) -> bool:
    return bool(state.patience != ENDLESS and state.idle >= state.patience)


@inlined
def plays(state: State, seat: int) -> int:
    """A bit for each move that puts the seat's top card where it fits."""
    card, moves = int(state.top[seat]), 0
    for place in range(state.num_stacks):
        height = int(state.height[place])  # also the color that this place takes next
        fits = (card == height) | (card == WILD)
        moves |= int(fits) << (STACK + place if height else START)
    return moves


@inlined
def legal_moves(state: State, seat: int) -> int:
    """A bit for each legal move. Nobody has to play until the table is out of patience."""
    if is_out_of_patience(state):
        return plays(state, seat) or bit(FLIP)
    return plays(state, seat) | bit(FLIP) | bit(WAIT)
