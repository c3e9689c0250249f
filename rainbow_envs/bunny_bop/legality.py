"""Which moves a seat may make, judged on the table as the tick begins."""

from rainbow_envs.core.cards import WILD, bit
from rainbow_envs.core.record import State
from rainbow_envs.jit.compiling import inlined
from .state import FLIP, STACK, START, WAIT


@inlined
def legal_moves(state: State, seat: int) -> int:
    """A bit for each legal move. Nobody has to play, so `flip` and `wait` are always legal."""
    card = int(state.top[seat])
    moves = bit(FLIP) | bit(WAIT)
    for place in range(state.num_stacks):
        height = int(state.height[place])  # also the color that this place takes next
        fits = (card == height) | (card == WILD)
        moves |= int(fits) << (STACK + place if height else START)
    return moves
