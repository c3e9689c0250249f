"""Which moves a seat may make, judged on the table as the tick begins."""

from rainbow_envs.core.cards import WILD, bit, bytes_equal
from rainbow_envs.core.record import State
from rainbow_envs.jit.compiling import inlined
from rainbow_envs.jit.intrinsics import get_word
from .state import ENDLESS, FLIP, STACK, START, WAIT


@inlined
def is_out_of_patience(state: State) -> bool:
    return bool(state.patience != ENDLESS and state.idle >= state.patience)


@inlined
def plays(state: State, seat: int) -> int:
    """A bit for each move that puts the seat's top card where it fits."""
    card, places = int(state.top[seat]), bit(state.num_stacks) - 1
    heights = get_word(state.height, 0)  # each is also the color that its place takes next
    free = bytes_equal(heights, 0) & places
    fits = places if card == WILD else bytes_equal(heights, card & 0xF) & places
    return (fits & ~free) << STACK | int(fits & free != 0) << START


@inlined
def legal_moves(state: State, seat: int) -> int:
    """A bit for each legal move. Nobody has to play until the table is out of patience."""
    if is_out_of_patience(state):
        return plays(state, seat) or bit(FLIP)
    return plays(state, seat) | bit(FLIP) | bit(WAIT)
