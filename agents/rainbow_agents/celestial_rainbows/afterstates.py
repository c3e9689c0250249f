"""The champion's picture of a move: the table just after it, before any card is drawn.

The features are the same for every player count and option, so one network plays them all. They
hold only what the mover knows, apart from a tail that is written for the cheating oracle alone.
"""

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from rainbow_envs.celestial_rainbows.hidden import unseen_cards
from rainbow_envs.celestial_rainbows.legality import MAX_MOVES, list_moves
from rainbow_envs.celestial_rainbows.moves import END, LAST_RESORT, SWAP, parts_of
from rainbow_envs.celestial_rainbows.rules import begin_move, turn_is_over
from rainbow_envs.celestial_rainbows.state import (
    DOWN,
    FULL_DECK,
    NUM_POWERS,
    POWER_CARD,
    RECORD,
    ROW,
    UP,
    color_of,
    next_color,
    place_of,
)
from rainbow_envs.core.cards import RAINBOW, WILD, around, cards_from, count, one, size
from rainbow_envs.core.layout import Field, Layout
from rainbow_envs.core.record import MAX_PLAYERS, Array, State
from rainbow_envs.jit.compiling import compiled, inlined, kernel
from rainbow_envs.jit.intrinsics import count_bits, put_word

TITLE = "the Celestial Rainbows champion"
DECK_AHEAD = 20
PATIENCE = 80  # turns
IDLE_COST = 0.002  # rainbows
EDITS = 6

_FAIR_FIELDS = (
    Field("nothing", (), 1, "always 0: the target of an edit that changes nothing"),
    Field("face_up", (MAX_PLAYERS, 8), 3, "by seat from the mover"),
    Field("face_down", (MAX_PLAYERS, 8), 3, "the mover's own, and others' known cards"),
    Field("own_known", (8,), 3, "the mover's face-down cards that others know"),
    Field("hidden", (MAX_PLAYERS,), 3, "how many face-down cards the mover cannot name"),
    Field("rows", (NUM_POWERS, 8), 3, "oldest first"),
    Field("row_sizes", (NUM_POWERS, 6), 1, "more than 0, 1, ... cards"),
    Field("row_powers", (NUM_POWERS, NUM_POWERS), 1, "when powers can be used"),
    Field("beneath_sizes", (NUM_POWERS,), 12, "by row"),
    Field("beneath", (8,), 7, "all rows together"),
    Field("unseen", (8,), 7, "in the deck or hidden"),
    Field("in_play", (8,), 7, "cards that can still be built"),
    Field("deck_size", (), FULL_DECK, "exactly"),
    Field("deck_over", (13,), 1, "more than each of `_DECK_MARKS`"),
    Field("powers_to_come", (NUM_POWERS,), 1, "more than 0, 1, ... powers in the deck"),
    Field("deck_powers", (NUM_POWERS,), 1, "when powers can be used"),
    Field("earned", (NUM_POWERS,), 1, "when powers can be used"),
    Field("next_color", (RAINBOW,), 1, "counted from red"),
    Field("rainbows", (8,), 1, "the score"),
    Field("actions_left", (5,), 1, "0 to 4"),
    Field("turn_is_over", (), 1, "only the draws remain"),
    Field("drawing", (2,), 1, "a Last Resort's replacement is due: face-down, or face-up"),
    Field("final_turns", (24,), 1, "more than 0, 1, ... are left"),
    Field("still", (), 1, "no row is fed this turn"),
    Field("turn", (), 40, "in fours"),
    Field("players", (MAX_PLAYERS - 1,), 1, "2 to 8"),
    Field("big_hands", (), 1, "hand_size is 3"),
    Field("house_powers", (), 1, "powers can be used"),
)
FAIR = Layout(*_FAIR_FIELDS)
CHEATING = Layout(
    *_FAIR_FIELDS,
    Field("hidden_cards", (MAX_PLAYERS - 1, 8), 3, "what the mover cannot name"),
    Field("deck", (DECK_AHEAD, 9), 1, "the top cards: a color, or any power"),
)
FAIR_SIZE = FAIR.size
AT: Any = namedtuple("AT", CHEATING.slices)(*(part.start for part in CHEATING.slices.values()))
_DECK_MARKS = (0, 1, 2, 3, 5, 7, 10, 13, 17, 21, 26, 32, 38)


@compiled
def write_features(state: State, out: Array) -> None:
    """Describe a game after `begin_move`. An `out` longer than `FAIR` gets the cheating tail."""
    for index in range(len(out)):
        out[index] = 0
    _write_cards(state, out)
    _write_clock(state, out)
    if len(out) > FAIR_SIZE:
        _write_secrets(state, out)


@inlined
def _write_cards(state: State, out: Array) -> None:
    mover, first = int(state.player), next_color(state)
    in_play = int(state.deck_cards)
    for offset in range(state.num_players):
        seat = around(mover, offset, state.num_players)
        visible = state.known[seat] if offset else state.cards[DOWN + seat]
        put_word(out, AT.face_up + 8 * offset, cards_from(first, state.cards[UP + seat]))
        put_word(out, AT.face_down + 8 * offset, cards_from(first, visible))
        out[AT.hidden + offset] = size(state.cards[DOWN + seat] - visible)
        in_play += int(state.cards[UP + seat] + state.cards[DOWN + seat])
    beneath = 0
    for row in range(state.num_rows):
        put_word(out, AT.rows + 8 * row, cards_from(first, state.cards[ROW + row]))
        for card in range(size(state.cards[ROW + row])):
            out[AT.row_sizes + 6 * row + card] = 1
        out[AT.row_powers + NUM_POWERS * row + int(state.row_power[row])] = state.house_powers
        out[AT.beneath_sizes + row] = size(state.beneath[row])
        beneath += int(state.beneath[row])
        in_play += int(state.cards[ROW + row])
    put_word(out, AT.own_known, cards_from(first, state.known[mover]))
    put_word(out, AT.beneath, cards_from(first, beneath))
    put_word(out, AT.unseen, cards_from(first, unseen_cards(state, mover)))
    put_word(out, AT.in_play, cards_from(first, in_play))


@inlined
def _write_clock(state: State, out: Array) -> None:
    out[AT.deck_size] = state.deck_size
    for index in range(len(_DECK_MARKS)):
        out[AT.deck_over + index] = state.deck_size > _DECK_MARKS[index]
    for power in range(NUM_POWERS):
        out[AT.powers_to_come + power] = count_bits(state.deck_powers) > power
        out[AT.deck_powers + power] = state.deck_powers >> power & int(state.house_powers)
        out[AT.earned + power] = state.earned >> power & int(state.house_powers)
    out[AT.next_color + next_color(state)] = 1
    out[AT.rainbows + int(state.built) // RAINBOW] = 1
    out[AT.actions_left + min(int(state.actions_left), 4)] = 1
    out[AT.turn_is_over] = turn_is_over(state)
    kind, card, _ = parts_of(state.last_move)
    out[AT.drawing + int(place_of(card) >= UP)] = kind == LAST_RESORT
    for turn in range(min(state.final_turns, 24)):
        out[AT.final_turns + turn] = 1
    out[AT.still] = state.still
    out[AT.turn] = min(state.turn // 4, 40)
    out[AT.players + int(state.num_players) - 2] = 1
    out[AT.big_hands] = state.hand_size == 3
    out[AT.house_powers] = state.house_powers


@inlined
def _write_secrets(state: State, out: Array) -> None:
    first = next_color(state)
    for offset in range(1, state.num_players):
        seat = around(state.player, offset, state.num_players)
        hidden = state.cards[DOWN + seat] - state.known[seat]
        put_word(out, AT.hidden_cards + 8 * (offset - 1), cards_from(first, hidden))
    for depth in range(min(state.deck_size, DECK_AHEAD)):
        card = int(state.deck[state.deck_size - 1 - depth])
        if card >= POWER_CARD:
            out[AT.deck + 9 * depth + 8] = 1
        else:
            put_word(out, AT.deck + 9 * depth, cards_from(first, one(card)))


@inlined
def idle_cost(state: State, move: int) -> float:
    """With no row on the table, time is free. A small price, growing late, rules out stalling."""
    kind = parts_of(move)[0]
    if state.num_rows or not state.deck_size or kind not in (SWAP, END):
        return 0.0
    return IDLE_COST * (1 + max(0, int(state.turn) - PATIENCE))


@inlined
def _feature_of(state: State, place: int, color: int) -> int:
    players = int(state.num_players)
    steps = WILD if color == WILD else around(color, RAINBOW - next_color(state), RAINBOW)
    if place >= ROW:
        return int(AT.rows + 8 * (place - ROW) + steps)
    if place >= UP:
        return int(AT.face_up + 8 * around(place - UP, players - state.player, players) + steps)
    return int(AT.face_down + steps)


@inlined
def _write_edits(state: State, move: int, edits: Array) -> None:
    """The features that a swap lowers, then those that it raises."""
    _, card, other = parts_of(move)
    lower, higher = 0, EDITS // 2
    edits[lower] = _feature_of(state, place_of(card), color_of(card))
    edits[lower + 1] = _feature_of(state, place_of(other), color_of(other))
    edits[higher] = _feature_of(state, place_of(card), color_of(other))
    edits[higher + 1] = _feature_of(state, place_of(other), color_of(card))
    if place_of(card) < UP:
        if count(state.known[state.player], color_of(card)):
            edits[lower + 2] = edits[lower] - AT.face_down + AT.own_known
        edits[higher + 2] = edits[higher] - AT.face_down + AT.own_known


@kernel(TITLE)
def _count_moves(states: Array, listed: Array, starts: Array) -> int:
    """Fill `starts`, and return how many tables the moves need."""
    tables = 0
    for game in range(len(states)):
        total = list_moves(states[game], listed)
        starts[game + 1] = starts[game] + total
        tables += 1
        for index in range(total):
            tables += int(parts_of(listed[index])[0] != SWAP)
    return tables


@kernel(TITLE)
def _describe_moves(
    states: Array,
    listed: Array,
    scratch: Array,
    moves: Array,
    table_of: Array,
    edits: Array,
    banked: Array,
    tables: Array,
) -> None:
    at, table = 0, 0
    for game in range(len(states)):
        state, after = states[game], scratch[0]
        swaps_table = table  # the game with one action spent and no card moved
        scratch[0] = states[game]
        after.actions_left, after.last_move = max(after.actions_left - 1, 0), 0
        write_features(after, tables[table])
        table += 1
        for index in range(list_moves(state, listed)):
            move = moves[at] = listed[index]
            if parts_of(move)[0] == SWAP:
                table_of[at], built = swaps_table, state.built
                _write_edits(state, move, edits[at])
            else:
                scratch[0] = states[game]
                begin_move(after, move)
                write_features(after, tables[table])
                table_of[at], built = table, after.built
                table += 1
            banked[at] = built / RAINBOW - idle_cost(state, move)
            at += 1


class Choices(NamedTuple):
    """Every legal move of some games. Most are swaps, stored as a few edits to a shared table."""

    starts: Array  # game `g` has the moves from `starts[g]` up to `starts[g + 1]`
    moves: Array
    table_of: Array  # each move's row of `tables`
    edits: Array  # three features to lower by one, then three to raise
    banked: Array  # the part of a move's worth that needs no network: colors built, in rainbows
    tables: Array


def choices_in(states: Array, layout: Layout) -> Choices:
    listed, starts = np.empty(MAX_MOVES, np.int64), np.zeros(len(states) + 1, np.int64)
    tables = _count_moves(states, listed, starts)
    total = starts[-1]
    choices = Choices(
        starts,
        np.empty(total, np.int32),
        np.empty(total, np.int32),
        np.zeros((total, EDITS), np.int16),
        np.empty(total, np.float32),
        np.empty((tables, layout.size), np.int8),
    )
    _describe_moves(states, listed, np.zeros(1, RECORD), *choices[1:])
    return choices
