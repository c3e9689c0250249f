"""Observations and the global state as flat int8 arrays.

Seats are counted from the observer, and colors from the one that the rainbow needs next, with
the wild last. A policy then learns one strategy instead of one for each seat and color.
"""

from functools import cache

from rainbow_envs.core.cards import (
    ABSENT,
    RAINBOW,
    WILD,
    around,
    cards_from,
    one,
    one_of_each,
    size,
)
from rainbow_envs.core.layout import Encoding, Field, Layout, MemoryField, offsets_by_players
from rainbow_envs.core.record import Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import put_word
from .actions import action_layout, action_names, padded
from .hidden import unseen_cards
from .history import history_fields, write_history
from .legality import slot_of
from .moves import NO_MOVE, SWAP
from .options import CARDS_PER_COLOR, FULL_ROW, Options
from .rules import true_score
from .state import (
    DOWN,
    FULL_DECK,
    NUM_POWERS,
    POWER_CARD,
    ROW,
    UP,
    color_of,
    next_color,
    place_of,
)

MAX_HAND = 3
MAX_ACTIONS = 4


def observation_layout(players: int, history: int = 0) -> Layout:
    rows, most = NUM_POWERS, CARDS_PER_COLOR
    return Layout(
        Field("face_down", (8,), MAX_HAND, "your face-down cards, counted by color"),
        Field("face_up", (players, 8), MAX_HAND, "each seat's face-up cards"),
        Field("rows", (rows, 8), FULL_ROW - 1, "each row's cards, oldest row first"),
        Field("beneath", (rows, 8), most, "the cards beneath each row's power"),
        MemoryField(
            "known", (players, 8), MAX_HAND, "memory: face-down cards that everyone has seen"
        ),
        MemoryField("unseen", (8,), most, "memory: cards in the deck or hidden in other hands"),
        Field("picked_color", (8,), 1, "the color that you picked for a swap or karma"),
        Field("picked_place", (1 + players + rows,), 1, "its place, in the actions' order"),
        Field("picked_for", (2,), 1, "whether you picked it for a swap, or for karma"),
        Field("row_powers", (rows, NUM_POWERS), 1, "each row's power"),
        Field("row_sizes", (rows,), FULL_ROW - 1, "the number of cards in each row"),
        Field("earned_powers", (NUM_POWERS,), 1, "powers that are earned and unused"),
        MemoryField("deck_powers", (NUM_POWERS,), 1, "memory: powers still in the deck"),
        Field("face_down_sizes", (players,), MAX_HAND, "each seat's number of face-down cards"),
        Field("to_move", (players,), 1, "whose turn it is"),
        Field("next_color", (RAINBOW,), 1, "the color needed next, counted from red"),
        Field("rainbows", (), most, "the score so far"),
        Field("deck_size", (), FULL_DECK, "the number of cards in the deck"),
        Field("actions_left", (), MAX_ACTIONS, "actions left in this turn"),
        Field("final_turns", (), 3 * players, "final turns left; 0 before they begin"),
        Field("still", (), 1, "whether `stillness` holds for this turn"),
        *(history_fields(history, players) if history else ()),
    )


def state_layout(players: int, history: int = 0) -> Layout:
    return Layout(
        *observation_layout(players, history).fields,
        Field("all_face_down", (players, 8), MAX_HAND, "each seat's face-down cards"),
        Field("player", (players,), 1, "the mover's seat, counted from seat 0"),
        Field("deck", (FULL_DECK,), POWER_CARD + NUM_POWERS, "top first: 1 + color, or 9 + power"),
    )


@cache
def encoding_for(options: Options) -> Encoding:
    seats, history = options.seats, options.history
    layouts = observation_layout(seats, history), state_layout(seats, history), action_layout(seats)
    return Encoding(*layouts, action_names(seats))


FIELDS = offsets_by_players(state_layout)  # a history pushes those from `all_face_down` further


@inlined
def _write_seen(state: State, seat: int, memory: bool, out: Array) -> None:
    players, first = int(state.num_players), next_color(state)
    at = FIELDS[state.seats]
    for index in range(len(out)):
        out[index] = 0

    # These two spill zeros, so they come before the fields that follow them.
    put_word(out, at.earned_powers, one_of_each(state.earned))
    put_word(out, at.deck_powers, one_of_each(state.deck_powers) if memory else 0)
    put_word(out, at.face_down, cards_from(first, state.cards[DOWN + seat]))
    face_up, known, sizes = at.face_up, at.known, at.face_down_sizes
    shows_known = -int(memory or state.open_hands)  # a bit mask
    for offset in range(players):
        other = around(seat, offset, players)
        put_word(out, face_up + 8 * offset, cards_from(first, state.cards[UP + other]))
        put_word(out, known + 8 * offset, cards_from(first, state.known[other] & shows_known))
        out[sizes + offset] = size(state.cards[DOWN + other])
    for absent in range(players, state.seats):
        put_word(out, face_up + 8 * absent, ABSENT)
    for row in range(state.num_rows):
        put_word(out, at.rows + 8 * row, cards_from(first, state.cards[ROW + row]))
        put_word(out, at.beneath + 8 * row, cards_from(first, state.beneath[row]))
        out[at.row_powers + NUM_POWERS * row + state.row_power[row]] = 1
        out[at.row_sizes + row] = size(state.cards[ROW + row])
    if memory:
        put_word(out, at.unseen, cards_from(first, unseen_cards(state, seat)))
    if state.picked_kind != NO_MOVE and seat == state.player:
        put_word(out, at.picked_color, cards_from(first, one(color_of(state.picked_card))))
        out[at.picked_place + padded(state, slot_of(state, place_of(state.picked_card)))] = 1
        out[at.picked_for + (state.picked_kind != SWAP)] = 1
    out[at.to_move + around(state.player, players - seat, players)] = 1
    out[at.next_color + first] = 1
    out[at.rainbows] = true_score(state, seat)
    out[at.deck_size] = state.deck_size
    out[at.actions_left] = state.actions_left
    out[at.final_turns] = max(state.final_turns, 0)
    out[at.still] = state.still
    if state.history:
        write_history(state, seat, out, at.all_face_down)


@inlined
def write_observation(state: State, seat: int, out: Array) -> None:
    _write_seen(state, seat, state.memory, out)


@compiled
def write_state(state: State, out: Array) -> None:
    """The mover's observation, with memory, then what is hidden from them."""
    players, first = int(state.num_players), next_color(state)
    at = FIELDS[state.seats]
    pushed = len(out) - at.total
    _write_seen(state, state.player, True, out)
    for offset in range(players):
        cards = state.cards[DOWN + around(state.player, offset, players)]
        put_word(out, pushed + at.all_face_down + 8 * offset, cards_from(first, cards))
        out[pushed + at.player + offset] = offset == state.player
    for depth in range(FULL_DECK):
        card = int(state.deck[state.deck_size - 1 - depth]) if depth < state.deck_size else -1
        is_plain = 0 <= card < WILD
        card = around(card, RAINBOW - first, RAINBOW) if is_plain else card
        out[pushed + at.deck + depth] = 1 + card
