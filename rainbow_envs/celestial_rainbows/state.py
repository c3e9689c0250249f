"""The record that holds one game of Celestial Rainbows."""

from rainbow_envs.core.cards import RAINBOW
from rainbow_envs.core.history import MAX_HISTORY
from rainbow_envs.core.options import new_state
from rainbow_envs.core.record import MAX_PLAYERS, Array, State, state_record
from rainbow_envs.jit.compiling import inlined
from .options import CARDS_PER_COLOR, Options
from .options import NUM_POWERS as NUM_POWERS

TITLE = "Celestial Rainbows"

POWERS = ("second_wind", "prism", "revelation", "stillness", "twilight")
POWER_CARD = 8  # in the deck, card `POWER_CARD + p` is power `p`; lower cards are colors
FULL_DECK = RAINBOW * CARDS_PER_COLOR + 1 + NUM_POWERS
ACTIONS_PER_TURN = 2
NOT_FINAL = -1
RANDOM_SEAT = -1

# Places: `DOWN + seat`, `UP + seat` and `ROW + row`. A card on the table is `8 * place + color`.
DOWN, UP, ROW = 0, MAX_PLAYERS, 2 * MAX_PLAYERS

RECORD = state_record(
    ("hand_size", "i1"),
    ("first_player", "i1"),
    ("house_powers", "?"),
    ("reward_cards", "?"),
    ("cards_per_color", "i1"),
    ("num_powers", "i1"),
    ("row_limit", "i1"),
    ("open_hands", "?"),
    ("turn", "i4"),  # turns finished
    ("built", "i2"),  # colors added since the deal
    ("actions_left", "i1"),
    ("final_turns", "i1"),  # counting the one in progress; NOT_FINAL before they begin
    ("still", "?"),  # no row is fed this turn
    ("num_rows", "i1"),
    ("deck_size", "i2"),
    ("deck_powers", "i1"),  # a bit for each power in the deck
    ("earned", "i1"),  # a bit for each earned, unused power
    ("gained", "i1"),  # colors added by the last action
    ("last_player", "i1"),
    ("picked_kind", "i2"),  # SWAP or KARMA halfway through such a move, else NO_MOVE
    ("picked_card", "i2"),
    ("last_move", "i4"),
    ("row_power", "i1", NUM_POWERS),
    ("owner", "i1", NUM_POWERS),  # who earned each power
    ("cards", "i8", ROW + NUM_POWERS),  # by place
    ("known", "i8", MAX_PLAYERS),  # the face-down cards that everyone has seen
    ("beneath", "i8", NUM_POWERS),  # by row
    ("deck_cards", "i8"),  # the deck's Rainbow cards, in no order
    ("deck", "i1", FULL_DECK),  # bottom first
    ("past", "i4", MAX_HISTORY),
)


def blank_state(options: Options) -> Array:
    states = new_state(RECORD, options)
    state = states[0]
    for name in ("hand_size", "cards_per_color", "num_powers", "row_limit", "open_hands"):
        state[name] = getattr(options, name)
    state.first_player = RANDOM_SEAT if options.first_player == "random" else options.first_player
    state.house_powers = options.magic_powers == "house"
    state.reward_cards = options.reward == "cards"
    state.actions_left = ACTIONS_PER_TURN
    state.final_turns = NOT_FINAL
    return states


@inlined
def card_at(place: int, color: int) -> int:
    return 8 * int(place) + int(color)


@inlined
def place_of(card: int) -> int:
    return int(card) >> 3


@inlined
def color_of(card: int) -> int:
    return int(card) & 7


@inlined
def next_color(state: State) -> int:
    return (int(state.built) & 0x7FFF) % RAINBOW  # quicker once the compiler sees no sign
