"""The cards that a seat cannot see, and dealing them anew."""

from rainbow_envs.core.cards import one
from rainbow_envs.core.record import State
from rainbow_envs.jit.compiling import compiled
from .rules import shuffle_into_deck
from .state import NO_MOVE


@compiled
def redeal_hidden(state: State, seat: int) -> None:
    """Shuffle each unseen deck from a fixed order. Every seat knows the same, its owner too."""
    for other in range(state.num_players):
        state.last_moves[other], state.arrival[other] = NO_MOVE, 0
        if not state.deck_seen[other]:
            deck = 0
            for index in range(state.pile_size[other], state.total[other]):
                deck += one(state.line[other, index])
            shuffle_into_deck(state, other, deck)
    state.shed = 0
