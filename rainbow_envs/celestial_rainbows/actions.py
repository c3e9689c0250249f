"""Moves as numbered actions.

A flat list of swaps would run to thousands, so a swap or a karma takes two steps: pick a card,
then the card that it goes `with`. Seats and colors are counted as in `encoding.py`.
"""

from types import SimpleNamespace

import numpy as np

from rainbow_envs.core.cards import (
    RAINBOW,
    WILD,
    around,
    color_after,
    colors_from,
    colors_in,
    each_colors_from,
)
from rainbow_envs.core.layout import Field, Layout, offsets_by_players
from rainbow_envs.core.record import MAX_PLAYERS, Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import put_half_word, put_word
from . import legality
from .history import log_move
from .legality import OWN_SLOTS, place_in_slot
from .moves import BUILD, END, KARMA, LAST_RESORT, NO_MOVE, POWER, SWAP, move_of, parts_of
from .powers import usable_powers
from .rules import play_move
from .state import DOWN, NUM_POWERS, POWERS, ROW, UP, card_at, color_of, next_color, place_of

NO_ACTION = -1
PARTNER = END + 1  # the kind of an action that completes a swap or a karma


def action_layout(seats: int) -> Layout:
    places = 1 + seats + NUM_POWERS
    return Layout(
        Field("last_resort", (OWN_SLOTS, 8), 1, "discard one of your cards, by place and color"),
        Field("karma", (OWN_SLOTS, 8), 1, "pick one of your cards for Good Karma"),
        Field("swap", (places, 8), 1, "pick a card to swap"),
        Field("partner", (places, 8), 1, "the card that the picked one goes with"),
        Field("build", (OWN_SLOTS, 2), 1, "build the next color, or the wild, from a place"),
        Field("power", (NUM_POWERS,), 1, "use a Magic Power (house rules)"),
        Field("end", (), 1, "end the turn"),
    )


def action_names(seats: int) -> tuple[str, ...]:
    places = ["down", *(f"up+{n}" for n in range(seats)), *(f"row{n}" for n in range(NUM_POWERS))]
    colors = [*(f"next+{n}" for n in range(RAINBOW)), "wild"]
    cards = [f"{place}:{color}" for place in places for color in colors]
    own = cards[: 8 * OWN_SLOTS]
    return (
        *(f"last-resort {card}" for card in own),
        *(f"karma {card}" for card in own),
        *(f"swap {card}" for card in cards),
        *(f"with {card}" for card in cards),
        *(f"build {card}" for card in own if card.endswith(("next+0", "wild"))),
        *(f"power {power}" for power in POWERS),
        "end",
    )


ACTIONS = offsets_by_players(action_layout)
_TURNED = np.array([[colors_from(n, c) for c in range(256)] for n in range(RAINBOW)], np.uint8)
# Tables, since the branches that they stand for are mispredicted on most actions.
_COLORS = np.array([[color_after(n, steps) for steps in range(8)] for n in range(RAINBOW)], np.int8)
_PLACES = np.fromfunction(
    np.vectorize(lambda n, p, slot: place_in_slot(SimpleNamespace(num_players=n, player=p), slot)),
    (MAX_PLAYERS + 1, MAX_PLAYERS, 1 + MAX_PLAYERS + NUM_POWERS),
    dtype=int,
).astype(np.int8)


@inlined
def padded(state: State, slot: int) -> int:
    """A slot's place in the arrays, where absent seats come before the rows."""
    return slot + int(state.seats - state.num_players) * int(slot > state.num_players)


@inlined
def _card_numbered(state: State, number: int) -> int:
    slot = number >> 3
    slot -= int(state.seats - state.num_players) * int(slot > state.seats)
    place = _PLACES[state.num_players, state.player, slot]
    return card_at(place, _COLORS[next_color(state), number & 7])


@inlined
def meaning_of(state: State, action: int) -> tuple[int, int]:
    """An action's kind, and its card or power."""
    at = ACTIONS[state.seats]
    if action < at.swap:
        return LAST_RESORT if action < at.karma else KARMA, _card_numbered(state, action & 15)
    if action < at.partner:
        return SWAP, _card_numbered(state, action - at.swap)
    if action < at.build:
        return PARTNER, _card_numbered(state, action - at.partner)
    if action < at.power:
        slot, is_wild = (action - at.build) >> 1, (action - at.build) & 1
        return BUILD, _card_numbered(state, 8 * slot + WILD * is_wild)
    return (POWER, action - at.power) if action < at.end else (END, 0)


@inlined
def _number_of(state: State, card: int) -> int:
    color = color_of(card)
    steps = WILD if color == WILD else around(color, RAINBOW - next_color(state), RAINBOW)
    return 8 * padded(state, legality.slot_of(state, place_of(card))) + steps


@compiled
def actions_for(state: State, move: int) -> tuple[int, int]:
    """The actions that play a legal move. The second is NO_ACTION if one is enough."""
    at = ACTIONS[state.seats]
    kind, first, second = parts_of(move)
    if state.picked_kind != NO_MOVE:
        partner = second if first == state.picked_card else first
        return at.partner + _number_of(state, partner), NO_ACTION
    if kind in (SWAP, KARMA):
        pick = (at.swap if kind == SWAP else at.karma) + _number_of(state, first)
        return pick, at.partner + _number_of(state, second)
    if kind == BUILD:
        slot = _number_of(state, first) >> 3
        return at.build + 2 * slot + int(color_of(first) == WILD), NO_ACTION
    if kind == LAST_RESORT:
        return at.last_resort + _number_of(state, first), NO_ACTION
    return at.power + first if kind == POWER else at.end, NO_ACTION


@inlined
def apply_actions(state: State, actions: Array) -> None:
    kind, card = meaning_of(state, int(actions[0]))
    if kind in (SWAP, KARMA):
        state.picked_kind, state.picked_card, state.gained = kind, card, 0
        return
    move = move_of(kind, card, 0)
    if kind == PARTNER:
        move = legality.pair_move(state.picked_kind, int(state.picked_card), card)
    if state.logs_moves:
        log_move(state, state.player, move)
    play_move(state, move)


@inlined
def _choices_in(state: State, place: int, picked_kind: int) -> int:
    if picked_kind == NO_MOVE:
        return legality.swappable(state, place)
    return legality.partners(state, picked_kind, state.picked_card, place)


@inlined
def _low_bytes(count: int) -> int:
    return (1 << 8 * count - 1 << 1) - 1  # in two steps, since no shift may reach 64


@inlined
def _bytes_from(first: int, word: int, count: int) -> int:
    """Renumber `count` bytes so that byte `first` comes first."""
    later, earlier = word >> 8 * first, word << 8 * (count - first - 1) << 8
    return later & _low_bytes(count - first) | earlier & _low_bytes(count)


@inlined
def _write_table(state: State, picked_kind: int, legal: Array, start: int) -> None:
    """The cards to pick for a swap or, once one is picked, those that go with it."""
    mover, players, turned = int(state.player), int(state.num_players), _TURNED[next_color(state)]
    legal[start] = turned[_choices_in(state, DOWN + mover, picked_kind)]
    rows_start = start + 1 + int(state.seats)
    if picked_kind == SWAP or (picked_kind == NO_MOVE and state.cards[DOWN + mover]):
        seats, rows = legality.face_up_swaps(state)
        seats = _bytes_from(mover, seats, players)
        put_word(legal, start + 1, each_colors_from(next_color(state), seats))
        rows = each_colors_from(next_color(state), rows)
        put_half_word(legal, rows_start, rows)
        legal[rows_start + 4] = rows >> 32
        return
    for seat in range(players):
        offset = around(seat, players - mover, players)
        legal[start + 1 + offset] = turned[_choices_in(state, UP + seat, picked_kind)]
    for row in range(state.num_rows):
        legal[rows_start + row] = turned[_choices_in(state, ROW + row, picked_kind)]


@inlined
def write_legal(state: State, seat: int, legal: Array) -> None:
    """Byte `k` holds actions `8k` to `8k + 7`: the eight colors of one place."""
    if seat != state.player:
        return
    at, turned = ACTIONS[state.seats], _TURNED[next_color(state)]
    if state.picked_kind == SWAP:
        _write_table(state, SWAP, legal, at.partner >> 3)
        return
    if state.picked_kind == KARMA:
        _write_table(state, KARMA, legal, at.partner >> 3)
        return

    down, up = DOWN + seat, UP + seat
    builds = turned[legality.buildable(state, down)], turned[legality.buildable(state, up)]
    rest = _next_or_wild(builds[0]) | _next_or_wild(builds[1]) << 2
    rest |= usable_powers(state) << at.power - at.build
    rest |= int(not legality.must_build(state)) << at.end - at.build
    if legality.may_choose_action(state):
        _write_table(state, NO_MOVE, legal, at.swap >> 3)
        for_karma, karma, last_resort = legality.karma_colors(state), at.karma, at.last_resort
        legal[karma >> 3] = turned[colors_in(state.cards[down]) & for_karma]
        legal[(karma >> 3) + 1] = turned[colors_in(state.cards[up]) & for_karma]
        legal[last_resort >> 3] = turned[legality.discardable(state, down)]
        legal[(last_resort >> 3) + 1] = turned[legality.discardable(state, up)]
    legal[at.build >> 3] = rest & 0xFF
    legal[(at.build >> 3) + 1] = rest >> 8


@inlined
def _next_or_wild(colors: int) -> int:
    return int(colors) & 1 | int(colors) >> WILD << 1
