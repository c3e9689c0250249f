"""What each move does, and how turns and games end. `legality.py` says which moves are allowed."""

from rainbow_envs.core.cards import (
    NO_CARD,
    ONE_OF_EACH_COLOR,
    RAINBOW,
    WILD,
    around,
    bit,
    count,
    one,
    size,
)
from rainbow_envs.core.record import PLAYING, TERMINATED, TRUNCATED, State
from rainbow_envs.core.rng import random_below, shuffle
from rainbow_envs.jit.compiling import compiled, inlined
from .moves import BUILD, END, KARMA, LAST_RESORT, NO_MOVE, POWER, SWAP, parts_of
from .powers import usable_powers, use_power
from .state import (
    ACTIONS_PER_TURN,
    DOWN,
    NOT_FINAL,
    NUM_POWERS,
    POWER_CARD,
    RANDOM_SEAT,
    ROW,
    UP,
    color_of,
    place_of,
)

# The deck


@inlined
def rainbow_cards(state: State) -> int:
    """All of them, wherever they are."""
    return int(state.cards_per_color) * ONE_OF_EACH_COLOR + one(WILD)


@compiled
def shuffle_into_deck(state: State, cards: int, powers: int) -> None:
    for color in range(WILD + 1):
        for _ in range(count(cards, color)):
            state.deck[state.deck_size] = color
            state.deck_size += 1
    for power in range(NUM_POWERS):
        if powers & bit(power):
            state.deck[state.deck_size] = POWER_CARD + power
            state.deck_size += 1
    state.deck_cards += cards
    state.deck_powers |= powers
    shuffle(state, state.deck, 0, state.deck_size)


@compiled
def draw(state: State) -> int:
    """The next Rainbow card for whoever asked, or NO_CARD if the deck runs out.

    A Magic Power starts a row, which takes its starting card before the interrupted draw goes on.
    """
    first_new_row = int(state.num_rows)
    while state.deck_size:
        state.deck_size -= 1
        card = int(state.deck[state.deck_size])
        state.deck[state.deck_size] = 0
        if card >= POWER_CARD:
            state.deck_powers &= ~bit(card - POWER_CARD)
            state.row_power[state.num_rows] = card - POWER_CARD
            state.num_rows += 1
            continue
        state.deck_cards -= one(card)
        waiting_row = int(state.num_rows) - 1
        while waiting_row >= first_new_row and state.cards[ROW + waiting_row]:
            waiting_row -= 1
        if waiting_row < first_new_row:
            return card
        state.cards[ROW + waiting_row] = one(card)
    return NO_CARD


@inlined
def draw_into(state: State, place: int) -> None:
    color = draw(state)
    if color != NO_CARD:
        state.cards[place] += one(color)
        if state.open_hands and place < UP:
            state.known[place - DOWN] += one(color)


@compiled
def refill(state: State, place: int) -> None:
    while state.deck_size and size(state.cards[place]) < state.hand_size:
        draw_into(state, place)


@compiled
def deal(state: State) -> None:
    shuffle_into_deck(state, rainbow_cards(state), 0)
    for seat in range(state.num_players):
        refill(state, DOWN + seat)
        refill(state, UP + seat)
    shuffle_into_deck(state, 0, bit(state.num_powers) - 1)
    if state.first_player == RANDOM_SEAT:
        state.player = random_below(state, state.num_players)
    else:
        state.player = state.first_player


# The actions


@inlined
def take(state: State, card: int) -> None:
    """Lift a card. Of two face-down cards of one color, the known one leaves first."""
    place, color = place_of(card), color_of(card)
    state.cards[place] -= one(color)
    if place < UP and count(state.known[place - DOWN], color):
        state.known[place - DOWN] -= one(color)


@inlined
def put_in_sight(state: State, place: int, color: int) -> None:
    """Lay down a card that everyone saw, so that it stays known even face-down."""
    state.cards[place] += one(color)
    if place < UP:
        state.known[place - DOWN] += one(color)


@inlined
def build_the_rainbow(state: State, card: int) -> None:
    take(state, card)
    state.built += 1


@inlined
def swap(state: State, card: int, other: int) -> None:
    take(state, card)
    take(state, other)
    put_in_sight(state, place_of(card), color_of(other))
    put_in_sight(state, place_of(other), color_of(card))


@compiled
def good_karma(state: State, own_card: int, row_card: int) -> None:
    row = place_of(row_card) - ROW
    take(state, own_card)
    take(state, row_card)
    state.beneath[row] += one(color_of(own_card)) + one(color_of(row_card))
    if not state.cards[ROW + row]:
        power = state.row_power[row]
        state.earned |= bit(power)
        state.owner[power] = state.player
        shuffle_into_deck(state, state.beneath[row], 0)
        remove_row(state, row)


@inlined
def last_resort(state: State, card: int) -> None:
    """The card leaves play. `finish_move` draws its replacement."""
    take(state, card)


# The end of a turn


@compiled
def remove_row(state: State, row: int) -> None:
    state.num_rows -= 1
    for later in range(row, state.num_rows):
        state.cards[ROW + later] = state.cards[ROW + later + 1]
        state.beneath[later] = state.beneath[later + 1]
        state.row_power[later] = state.row_power[later + 1]
    state.cards[ROW + state.num_rows] = 0
    state.beneath[state.num_rows] = 0
    state.row_power[state.num_rows] = 0


@inlined
def feed_rows(state: State) -> None:
    """One card for each row, oldest first, even for a row that begins on the way (Lore VI)."""
    row = 0
    while row < state.num_rows and state.deck_size:
        draw_into(state, ROW + row)
        if size(state.cards[ROW + row]) == state.row_limit:
            remove_row(state, row)
        else:
            row += 1


@compiled
def end_turn(state: State) -> None:
    refill(state, UP + state.player)
    refill(state, DOWN + state.player)
    if not state.still:
        feed_rows(state)
    if state.final_turns != NOT_FINAL:
        state.final_turns -= 1
    elif state.deck_size == 0:
        state.final_turns = 2 * state.num_players
    state.still = False
    state.turn += 1
    state.player = around(state.player, 1, state.num_players)
    state.actions_left = ACTIONS_PER_TURN


@inlined
def status_of(state: State) -> int:
    if state.built >= int(state.cards_per_color) * RAINBOW or state.final_turns == 0:
        return TERMINATED
    return TRUNCATED if state.turn >= state.max_cycles * state.num_players else PLAYING


# A whole move


@inlined
def begin_move(state: State, move: int) -> None:
    """The part of a legal move that the mover can foresee: everything before a card is drawn."""
    kind, first, second = parts_of(move)
    built_before = int(state.built)
    if kind == BUILD:
        build_the_rainbow(state, first)
    elif kind == SWAP:
        swap(state, first, second)
    elif kind == KARMA:
        good_karma(state, first, second)
    elif kind == LAST_RESORT:
        last_resort(state, first)
    elif kind == POWER:
        use_power(state, first)
    if kind != POWER:
        state.actions_left = 0 if kind == END else state.actions_left - 1
    state.gained = state.built - built_before
    state.picked_kind, state.picked_card = NO_MOVE, 0
    state.last_move, state.last_player = move, state.player


@inlined
def turn_is_over(state: State) -> bool:
    """With no action left, a turn still waits for `end` while a power is usable."""
    ended = parts_of(state.last_move)[0] == END
    return ended or (bool(state.actions_left == 0) and not usable_powers(state))


@inlined
def finish_move(state: State) -> None:
    """The draws that follow `begin_move`."""
    kind, first, _ = parts_of(state.last_move)
    if kind == LAST_RESORT:
        draw_into(state, place_of(first))
    if status_of(state) == PLAYING and turn_is_over(state):
        end_turn(state)
    state.status = status_of(state)


@compiled
def play_move(state: State, move: int) -> None:
    begin_move(state, move)
    finish_move(state)


@inlined
def true_score(state: State, seat: int) -> int:
    return (int(state.built) & 0x7FFF) // RAINBOW  # as in `next_color`


@inlined
def last_reward(state: State, seat: int) -> float:
    if not state.gained:
        return 0.0
    if state.reward_cards:
        return int(state.gained) / RAINBOW
    return float(true_score(state, seat) - (int(state.built) - int(state.gained)) // RAINBOW)
