"""The cards that a seat cannot see, and dealing them anew."""

from rainbow_envs.core.cards import one, size
from rainbow_envs.core.record import State
from rainbow_envs.jit.compiling import compiled, inlined
from .moves import NO_MOVE
from .rules import shuffle_into_deck
from .state import DOWN


@inlined
def unseen_cards(state: State, seat: int) -> int:
    """The Rainbow cards in the deck, and those that other seats hold face-down and unknown."""
    unseen = int(state.deck_cards) - int(state.cards[DOWN + seat]) + int(state.known[seat])
    for other in range(state.num_players):
        unseen += int(state.cards[DOWN + other]) - int(state.known[other])
    return unseen


@compiled
def redeal_hidden(state: State, seat: int) -> None:
    """Shuffle the unseen cards from a fixed order, so that nothing of the true one survives."""
    unseen, powers = unseen_cards(state, seat), int(state.deck_powers)
    state.deck_size = state.deck_cards = state.deck_powers = 0
    shuffle_into_deck(state, unseen, 0)
    for other in range(state.num_players):
        if other != seat:
            missing = size(state.cards[DOWN + other] - state.known[other])
            state.cards[DOWN + other] = state.known[other]
            for _ in range(missing):
                state.deck_size -= 1
                state.cards[DOWN + other] += one(state.deck[state.deck_size])
                state.deck_cards -= one(state.deck[state.deck_size])
    shuffle_into_deck(state, 0, powers)  # last, because a Magic Power is never in a hand
    for index in range(state.deck_size, len(state.deck)):
        state.deck[index] = 0
    if seat != state.player:  # only the mover knows of a half-made move
        state.picked_kind, state.picked_card = NO_MOVE, 0
    state.last_move = state.last_player = state.gained = 0
