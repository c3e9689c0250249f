"""What each move does, who wins a race, and how the game ends."""

from rainbow_envs.core.cards import (
    ONE_OF_EACH_COLOR,
    RAINBOW,
    WILD,
    WILD_BIT,
    around,
    bit,
    colors_in,
    count,
    one,
)
from rainbow_envs.core.record import PLAYING, TERMINATED, TRUNCATED, Array, State
from rainbow_envs.core.rng import random_below, random_fraction, shuffle
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import count_bits
from .state import ENDLESS, FLIP, NOBODY, STACK, START, WAIT, note_cards_in_sight

NO_PLACE = -1


@compiled
def shuffle_into_deck(state: State, seat: int, cards: int) -> None:
    """Make these cards the seat's deck, in an order that nobody has seen."""
    end = int(state.pile_size[seat])
    for color in range(WILD + 1):
        for _ in range(count(cards, color)):
            state.line[seat, end] = color
            end += 1
    state.total[seat] = end
    state.deck_seen[seat] = False
    shuffle(state, state.line[seat], int(state.pile_size[seat]), end)
    note_cards_in_sight(state, seat)


@compiled
def deal(state: State) -> None:
    deck = int(state.cards_per_color) * ONE_OF_EACH_COLOR + int(state.wild_cards) * one(WILD)
    for seat in range(state.num_players):
        state.held[seat] = deck
        shuffle_into_deck(state, seat, deck)


@inlined
def flip(state: State, seat: int) -> None:
    if state.pile_size[seat] == state.total[seat]:
        state.pile_size[seat] = 0
        state.deck_seen[seat] = True
        if state.reshuffle:
            shuffle_into_deck(state, seat, state.held[seat])
    state.pile_size[seat] += 1
    note_cards_in_sight(state, seat)


@inlined
def play_top_card(state: State, seat: int, place: int) -> None:
    """The card below is uncovered. A finished stack leaves at once."""
    state.held[seat] -= one(state.top[seat])
    for index in range(state.pile_size[seat], state.total[seat]):
        state.line[seat, index - 1] = state.line[seat, index]
    state.pile_size[seat] -= 1
    state.total[seat] -= 1
    state.line[seat, state.total[seat]] = 0
    note_cards_in_sight(state, seat)
    state.shed |= bit(seat)
    state.wanted -= one(state.height[place])
    state.height[place] = around(state.height[place], 1, RAINBOW)
    state.wanted += one(state.height[place])


@inlined
def place_won(state: State, move: int, taken: int) -> int:
    """Where an arriving card lands, or NO_PLACE. Each place takes one card a tick."""
    if move != START:
        return NO_PLACE if taken & bit(move - STACK) else move - STACK
    for place in range(state.num_stacks):
        if state.height[place] == 0 and not taken & bit(place):
            return place
    return NO_PLACE


@inlined
def next_to_arrive(state: State, first: int) -> int:
    """Draw one of `arrival[first:]`, with chances in proportion to their speeds."""
    players = int(state.num_players)
    if state.equal_speeds:
        return first + random_below(state, players - first)
    total = 0.0
    for index in range(first, players):
        total += float(state.speeds[state.arrival[index]])
    mark = random_fraction(state) * total
    for index in range(first, players - 1):
        mark -= float(state.speeds[state.arrival[index]])
        if mark < 0:
            return index
    return players - 1


@inlined
def draw_arrival_order(state: State) -> None:
    for seat in range(state.num_players):
        state.arrival[seat] = seat
    for first in range(state.num_players - 1):
        drawn = next_to_arrive(state, first)
        state.arrival[first], state.arrival[drawn] = state.arrival[drawn], state.arrival[first]


@inlined
def is_dead(state: State) -> bool:
    """Nobody holds a card that fits anywhere. A wild always fits."""
    held = 0
    for seat in range(state.num_players):
        held |= int(state.held[seat])
    return not colors_in(held) & (colors_in(state.wanted) | WILD_BIT)


@inlined
def status_of(state: State) -> int:
    if state.winner != NOBODY or is_dead(state):
        return TERMINATED
    return TRUNCATED if state.tick >= state.max_cycles else PLAYING


@compiled
def play_tick(state: State, moves: Array) -> None:
    """Play one legal move a seat, in a random order of arrival."""
    draw_arrival_order(state)
    state.shed = taken = 0
    for index in range(state.num_players):
        seat = int(state.arrival[index])
        move = int(moves[seat])
        state.last_moves[seat] = move
        if state.winner != NOBODY or move == WAIT:
            continue
        if move == FLIP:
            flip(state, seat)
            continue
        place = place_won(state, move, taken)
        if place != NO_PLACE:
            taken |= bit(place)
            play_top_card(state, seat, place)
            if state.total[seat] == 0:
                state.winner = seat
    state.tick += 1
    if state.patience != ENDLESS:
        state.idle = 0 if state.shed else state.idle + 1
    if state.shed or state.tick >= state.max_cycles:  # nothing else can end the game
        state.status = status_of(state)


@inlined
def true_score(state: State, seat: int) -> int:
    return int(state.winner == seat)


@inlined
def last_reward(state: State, seat: int) -> float:
    """Zero-sum: what one seat gains, the others lose in equal parts."""
    rivals = int(state.num_players) - 1
    reward = 0.0
    if state.winner != NOBODY:
        reward = 1.0 if state.winner == seat else -1.0 / rivals
    if state.reward_cards:
        own = int(state.shed) >> seat & 1
        dealt = RAINBOW * int(state.cards_per_color) + int(state.wild_cards)
        reward += (own - (count_bits(state.shed) - own) / rivals) / dealt
    return reward
