"""Which moves the player to move may make. Each function gives a set of colors in one place."""

from rainbow_envs.core.cards import (
    ANY_COLOR,
    EACH_BYTE,
    WILD,
    WILD_BIT,
    around,
    bit,
    colors_in,
    count,
)
from rainbow_envs.core.record import PLAYING, Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import (
    count_bits,
    lowest_bit,
    nonzero_bytes_of_four,
    wrapping_product,
)
from .moves import BUILD, END, KARMA, LAST_RESORT, NO_MOVE, POWER, SWAP, move_of
from .powers import usable_powers
from .state import DOWN, NUM_POWERS, ROW, UP, card_at, color_of, next_color, place_of

OWN_SLOTS = 2
MAX_MOVES = 1400  # 50 cards make at most 1,225 swaps, and the other moves are under 175


@inlined
def num_slots(state: State) -> int:
    return 1 + int(state.num_players) + int(state.num_rows)


@inlined
def place_in_slot(state: State, slot: int) -> int:
    """The places within the mover's reach: their face-down cards, each seat from theirs, rows."""
    if slot == 0:
        return DOWN + int(state.player)
    if slot <= state.num_players:
        return UP + around(state.player, slot - 1, state.num_players)
    return ROW + slot - 1 - int(state.num_players)


@inlined
def slot_of(state: State, place: int) -> int:
    """The inverse of `place_in_slot`."""
    players = int(state.num_players)
    if place >= ROW:
        return 1 + players + place - ROW
    return 1 + around(place - UP, players - state.player, players) if place >= UP else 0


@inlined
def must_build(state: State) -> bool:
    """The forced build: only a plain card among the mover's own face-up cards forces."""
    return bool(state.actions_left > 0 and count(state.cards[UP + state.player], next_color(state)))


@inlined
def may_choose_action(state: State) -> bool:
    return bool(state.actions_left > 0) and not must_build(state)


@inlined
def buildable(state: State, place: int) -> int:
    if must_build(state):
        return bit(next_color(state)) if place >= UP else 0
    if state.actions_left == 0:
        return 0
    return colors_in(state.cards[place]) & (bit(next_color(state)) | WILD_BIT)


@inlined
def swap_partners(state: State, card: int, place: int) -> int:
    """Two face-up cards must differ in color. A face-down card trades with any face-up card."""
    if place == place_of(card):
        return 0
    both_face_up = place >= UP and place_of(card) >= UP
    return colors_in(state.cards[place]) & ~(bit(color_of(card)) if both_face_up else 0)


@compiled
def face_up_colors_besides(state: State, place: int) -> int:
    colors = 0
    for slot in range(1, num_slots(state)):
        if place_in_slot(state, slot) != place:
            colors |= colors_in(state.cards[place_in_slot(state, slot)])
    return colors


@inlined
def swappable(state: State, place: int) -> int:
    """The colors in `place` that have any of `swap_partners`."""
    colors = colors_in(state.cards[place])
    if state.cards[DOWN + state.player] and (place >= UP or state.cards[UP + state.player]):
        return colors  # the usual case, without a look around the table
    elsewhere = face_up_colors_besides(state, place)
    if place >= UP and count_bits(elsewhere) == 1:
        return colors & ~elsewhere
    return colors if elsewhere else 0


@inlined
def face_up_swaps(state: State) -> tuple[int, int]:
    """The usual masks for all seats, and all rows, at once: a byte a place, and no branch.

    They are `swap_partners` of the picked card, or else `swappable` beside a face-down card.
    """
    cards, place = state.cards, place_of(state.picked_card)
    seats = nonzero_bytes_of_four(cards, UP)
    if state.num_players > 4:
        seats |= nonzero_bytes_of_four(cards, UP + 4) << 32
    rows = nonzero_bytes_of_four(cards, ROW) | colors_in(cards[ROW + 4]) << 32
    if state.picked_kind == SWAP:
        same_color = wrapping_product(EACH_BYTE, int(place >= UP) << color_of(state.picked_card))
        seats &= ~(same_color | ANY_COLOR * int(UP <= place < ROW) << 8 * (place & 7))
        rows &= ~(same_color | ANY_COLOR * int(place >= ROW) << 8 * (place & 7))
    return seats, rows


@inlined
def matches(colors: int) -> int:
    """The colors that match any of these for Good Karma. A wild matches anything."""
    if colors & WILD_BIT:
        return ANY_COLOR
    return colors | WILD_BIT if colors else 0


@inlined
def karma_colors(state: State) -> int:
    """The colors that the mover could play for Good Karma, if they held them."""
    in_rows = 0
    for row in range(NUM_POWERS):  # a row that is not there is empty
        in_rows += int(state.cards[ROW + row])
    return matches(colors_in(in_rows)) if state.deck_size else 0


@inlined
def karma_partners(state: State, card: int, place: int) -> int:
    return colors_in(state.cards[place]) & matches(bit(color_of(card))) if place >= ROW else 0


@inlined
def discardable(state: State, place: int) -> int:
    """A Last Resort needs a deck to draw the replacement from."""
    return colors_in(state.cards[place]) if state.deck_size else 0


@inlined
def partners(state: State, kind: int, card: int, place: int) -> int:
    if kind == SWAP:
        return swap_partners(state, card, place)
    return karma_partners(state, card, place)


@inlined
def pair_move(kind: int, card: int, partner: int) -> int:
    """A swap or karma, with its cards in table order so that each move has one name."""
    return move_of(kind, min(card, partner), max(card, partner))


@compiled
def _add_singles(moves: Array, total: int, kind: int, place: int, colors: int) -> int:
    for color in range(WILD + 1):
        if colors & bit(color):
            moves[total] = move_of(kind, card_at(place, color), 0)
            total += 1
    return total


@compiled
def _add_pairs(state: State, moves: Array, total: int, kind: int, card: int, start: int) -> int:
    for slot in range(start, num_slots(state)):
        place = place_in_slot(state, slot)
        colors = partners(state, kind, card, place)
        while colors:
            moves[total] = pair_move(kind, card, card_at(place, lowest_bit(colors)))
            total += 1
            colors &= colors - 1
    return total


@compiled
def list_moves(state: State, moves: Array) -> int:
    """Write each legal move once into `moves`, and return how many there are."""
    if state.status != PLAYING:
        return 0
    if state.picked_kind != NO_MOVE:
        return _add_pairs(state, moves, 0, state.picked_kind, state.picked_card, 0)
    total = 0
    for slot in range(OWN_SLOTS):
        place = place_in_slot(state, slot)
        total = _add_singles(moves, total, BUILD, place, buildable(state, place))
    for slot in range(num_slots(state) if may_choose_action(state) else 0):
        place = place_in_slot(state, slot)
        for color in range(WILD + 1):
            if count(state.cards[place], color):
                total = _add_pairs(state, moves, total, SWAP, card_at(place, color), slot + 1)
                if slot < OWN_SLOTS and karma_colors(state) & bit(color):
                    total = _add_pairs(state, moves, total, KARMA, card_at(place, color), 0)
        if slot < OWN_SLOTS:
            total = _add_singles(moves, total, LAST_RESORT, place, discardable(state, place))
    for power in range(NUM_POWERS):
        if usable_powers(state) & bit(power):
            moves[total] = move_of(POWER, power, 0)
            total += 1
    if not must_build(state):
        moves[total] = move_of(END, 0, 0)
        total += 1
    return total
