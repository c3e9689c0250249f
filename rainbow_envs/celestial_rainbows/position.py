"""Positions as JSON values. Compiled code checks nothing, so everything is checked here."""

from collections import Counter
from typing import Any

import numpy as np

from rainbow_envs.core.cards import COLORS, RAINBOW, bit, count, names_of, pack, size
from rainbow_envs.core.options import MAX_CYCLES
from rainbow_envs.core.positions import history_in, read_keys, read_shared, shared_keys
from rainbow_envs.core.record import PLAYING, Array, State
from rainbow_envs.support.checks import choice, flag, indices, items, shown, table, whole_number
from rainbow_envs.support.errors import IllegalMoveError, InputError
from .encoding import MAX_ACTIONS
from .history import log_move
from .legality import MAX_MOVES, list_moves
from .moves import BUILD, KARMA, LAST_RESORT, NO_MOVE, SWAP, parts_of
from .notation import KINDS, move_named, read_card, read_move
from .options import Options
from .powers import SECOND_WIND, TWILIGHT, usable_powers
from .rules import rainbow_cards, status_of
from .state import (
    ACTIONS_PER_TURN,
    DOWN,
    FULL_DECK,
    NOT_FINAL,
    NUM_POWERS,
    POWER_CARD,
    POWERS,
    ROW,
    UP,
    place_of,
)
from .view import position_like, view_of

DECK_CARDS = (*COLORS, *POWERS)
_OPTIONAL = (
    *("rows", "powers", "built", "player", "actions_left", "turn", "final_turns", "still"),
    *("picked", "last_move", "last_player"),
)


def write_position(state: State, options: Options) -> dict[str, Any]:
    position = position_like(view_of(state, options, int(state.player)))
    for seat, hand in enumerate(position["hands"]):
        hand["down"] = list(names_of(state.cards[DOWN + seat]))
    position["deck"] = [DECK_CARDS[card] for card in state.deck[: state.deck_size][::-1]]
    if state.last_move:
        position["last_move"] = str(move_named(int(state.last_move)))
        position["last_player"] = int(state.last_player)
    return shared_keys(options, state) | position


def read_position(position: object) -> tuple[Options, Array]:
    keys = read_keys(position, Options.game_id, ("hands", "deck"), _OPTIONAL)
    options, states = read_shared(keys)
    state = states[0]
    _read_hands(keys["hands"], state)
    powers = [
        *_read_deck(keys["deck"], state),
        *_read_rows(keys.get("rows", []), state),
        *_read_earned(keys.get("powers", []), state),
    ]
    _check_supply(state, powers)
    _read_counters(keys, state, powers)
    _check_hand_sizes(state)
    _read_moves(keys, state)
    _read_history(keys, state)
    return options, states


def _cards(value: object, field: str) -> int:
    return pack(indices(value, field, COLORS, FULL_DECK))


def _read_hands(value: object, state: State) -> None:
    players = int(state.num_players)
    for seat, entry in enumerate(
        items(value, "hands (one for each of num_players)", *[players] * 2)
    ):
        field = f"hands[{seat}]"
        hand = table(entry, field, ("up", "down"), ("known",))
        state.cards[UP + seat] = _cards(hand["up"], f"{field}.up")
        state.cards[DOWN + seat] = _cards(hand["down"], f"{field}.down")
        state.known[seat] = _cards(hand.get("known", []), f"{field}.known")
        if Counter(names_of(state.known[seat])) - Counter(names_of(state.cards[DOWN + seat])):
            raise InputError(f"{field}.known lists a card that is not in {field}.down")
        if state.open_hands:
            state.known[seat] = state.cards[DOWN + seat]


def _read_deck(value: object, state: State) -> list[int]:
    deck = indices(value, "deck", DECK_CARDS, FULL_DECK)
    powers = [card - POWER_CARD for card in deck if card >= POWER_CARD]
    state.deck[: len(deck)] = deck[::-1]
    state.deck_size = len(deck)
    state.deck_cards = pack(card for card in deck if card < POWER_CARD)
    state.deck_powers = sum(map(bit, set(powers)))
    return powers


def _read_rows(value: object, state: State) -> list[int]:
    for row, entry in enumerate(items(value, "rows", 0, NUM_POWERS)):
        field = f"rows[{row}]"
        keys = table(entry, field, ("power", "cards"), ("beneath",))
        state.row_power[row] = POWERS.index(choice(keys["power"], f"{field}.power", POWERS))
        state.cards[ROW + row] = cards = _cards(keys["cards"], f"{field}.cards")
        state.beneath[row] = _cards(keys.get("beneath", []), f"{field}.beneath")
        state.num_rows += 1
        if size(cards) >= (full := state.row_limit):
            raise InputError(f"{field}.cards: a row of {full} leaves play; list at most {full - 1}")
        if not cards and state.deck_size:
            raise InputError(f"{field}.cards: a row can be empty only once the deck is empty")
    return list(state.row_power[: state.num_rows])


def _read_earned(value: object, state: State) -> list[int]:
    powers = []
    for index, entry in enumerate(items(value, "powers", 0, NUM_POWERS)):
        field = f"powers[{index}]"
        keys = table(entry, field, ("power", "owner"))
        power = POWERS.index(choice(keys["power"], f"{field}.power", POWERS))
        state.owner[power] = whole_number(keys["owner"], f"{field}.owner", 0, state.num_players - 1)
        state.earned |= bit(power)
        powers.append(power)
    return powers


def _check_supply(state: State, powers: list[int]) -> None:
    piles = [*state.cards, *state.beneath, state.deck_cards]
    listed = Counter(name for pile in piles for name in names_of(pile))
    for color, name in enumerate(COLORS):
        if listed[name] > count(rainbow_cards(state), color):
            raise InputError(
                f"hands, rows and deck hold {listed[name]} {name} cards, "
                f"and the game has {count(rainbow_cards(state), color)}"
            )
    for power, times in Counter(powers).items():
        if power >= state.num_powers:
            raise InputError(f"{POWERS[power]} is not in play with num_powers={state.num_powers}")
        if times > 1:
            raise InputError(f"deck, rows and powers list {POWERS[power]} {times} times, not once")


def _read_counters(keys: dict[str, Any], state: State, unused_powers: list[int]) -> None:
    def counter(name: str, default: int, high: int) -> int:
        return whole_number(keys.get(name, default), name, 0, high)

    players = int(state.num_players)
    state.built = counter("built", 0, int(state.cards_per_color) * RAINBOW)
    state.player = counter("player", 0, players - 1)
    state.turn = counter("turn", 0, MAX_CYCLES * players)
    state.still = flag(keys.get("still", False), "still")
    # Only a power that is already spent can have raised these two.
    most_actions = ACTIONS_PER_TURN if SECOND_WIND in unused_powers else MAX_ACTIONS
    state.actions_left = counter("actions_left", ACTIONS_PER_TURN, most_actions)
    if keys.get("final_turns") is not None:
        most_turns = (2 if TWILIGHT in unused_powers else 3) * players
        state.final_turns = counter("final_turns", NOT_FINAL, most_turns)
        if state.deck_size:
            raise InputError("final_turns must be null while the deck has cards")
    state.status = status_of(state)
    if state.status == PLAYING and not state.actions_left and not usable_powers(state):
        raise InputError("actions_left can be 0 only while a power is usable: the turn has ended")


def _check_hand_sizes(state: State) -> None:
    for seat in range(state.num_players):
        may_be_short = seat == state.player or not state.deck_size
        for half, place in (("up", UP + seat), ("down", DOWN + seat)):
            held = size(state.cards[place])
            if held > state.hand_size or (held < state.hand_size and not may_be_short):
                raise InputError(
                    f"hands[{seat}].{half} has {held} cards, and hand_size is {state.hand_size}; "
                    "only the mover holds fewer before the deck is empty"
                )


def _read_history(keys: dict[str, Any], state: State) -> None:
    for field, entry in history_in(keys, state):
        past = table(entry, field, ("player", "move"))
        player = whole_number(past["player"], f"{field}.player", 0, state.num_players - 1)
        try:
            move = read_move(past["move"], player)
        except IllegalMoveError as error:
            raise InputError(f"{field}.move: {error}") from None
        if any(UP + state.num_players <= place_of(card) < ROW for card in parts_of(move)[1:]):
            raise InputError(f"{field}.move names a seat that this table does not have")
        kind, card, _ = parts_of(move)
        if kind in (BUILD, KARMA, LAST_RESORT) and place_of(card) - player not in (DOWN, UP):
            raise InputError(f"{field}.move uses a card that is not player {player}'s")
        log_move(state, player, move)


def _read_moves(keys: dict[str, Any], state: State) -> None:
    if keys.get("last_move") is not None:
        seat = whole_number(keys.get("last_player"), "last_player", 0, state.num_players - 1)
        try:
            state.last_move, state.last_player = read_move(keys["last_move"], seat), seat
        except IllegalMoveError as error:
            raise InputError(f"last_move: {error}") from None
    if keys.get("picked") is None:
        return
    if not isinstance(keys["picked"], str):
        raise InputError(f"picked must be text like 'swap down:red', not {shown(keys['picked'])}")
    name, _, card_text = keys["picked"].strip().partition(" ")
    kind = KINDS.index(choice(name, "picked", ("swap", "karma")))
    card = read_card(card_text, int(state.player))
    moves = np.empty(MAX_MOVES, np.int64)
    for other_kind, first, second in map(parts_of, moves[: list_moves(state, moves)]):
        if other_kind == kind and card in (first, second if kind == SWAP else first):
            state.picked_kind, state.picked_card = kind, card
    if state.picked_kind == NO_MOVE:
        raise InputError(f"picked: no legal move begins with {shown(keys['picked'])}")
