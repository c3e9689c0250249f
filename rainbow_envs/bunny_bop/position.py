"""Positions as JSON values. Compiled code checks nothing, so everything is checked here."""

from collections import Counter
from typing import Any

import numpy as np

from rainbow_envs.core.cards import COLORS, RAINBOW, WILD, bit, pack
from rainbow_envs.core.options import MAX_CYCLES
from rainbow_envs.core.positions import history_in, read_keys, read_shared, shared_keys
from rainbow_envs.core.record import Array, State
from rainbow_envs.support.checks import flag, indices, items, table, whole_number
from rainbow_envs.support.errors import IllegalMoveError, InputError
from .history import log_tick
from .notation import MOVES, read_moves
from .options import Options
from .rules import status_of
from .state import MAX_CARDS, NO_MOVE, NOBODY, STACK, START, note_cards_in_sight
from .view import pile_and_deck, position_like, view_of


def last_moves(state: State) -> list[str] | None:
    moves = state.last_moves[: state.num_players].tolist()
    return None if moves[0] == NO_MOVE else [MOVES[move] for move in moves]


def last_landed(state: State) -> list[int]:
    return [seat for seat in range(state.num_players) if int(state.shed) & bit(seat)]


def write_position(state: State, options: Options) -> dict[str, Any]:
    position = position_like(view_of(state, options, 0))
    for seat, player in enumerate(position["players"]):
        player["deck"] = pile_and_deck(state, seat)[1]
    if last_moves(state):
        position |= {"last_move": last_moves(state), "landed": last_landed(state)}
    return shared_keys(options, state) | position


def read_position(position: object, game_id: str) -> tuple[Options, Array]:
    optional = "tick", "idle", "last_move", "landed"
    keys = read_keys(position, game_id, ("players", "stacks"), optional)
    options, states = read_shared(keys)
    state, players = states[0], options.num_players
    entries = items(keys["players"], "players (one for each of num_players)", players, players)
    for seat, entry in enumerate(entries):
        _read_player(entry, state, seat)
    places = int(state.num_stacks)
    for place, height in enumerate(items(keys["stacks"], "stacks", places, places)):
        state.height[place] = whole_number(height, f"stacks[{place}]", 0, RAINBOW - 1)
    state.wanted = pack(state.height[:places])
    state.tick = whole_number(keys.get("tick", 0), "tick", 0, MAX_CYCLES)
    if "idle" in keys and options.patience is None:
        raise InputError("idle counts toward a patience, and this game has none; leave it out")
    state.idle = whole_number(keys.get("idle", 0), "idle", 0, MAX_CYCLES)
    state.status = status_of(state)
    _read_past(keys, state)
    return options, states


def _read_player(entry: object, state: State, seat: int) -> None:
    field = f"players[{seat}]"
    keys = table(entry, field, ("deck", "pile"), ("deck_seen",))
    pile = indices(keys["pile"], f"{field}.pile", COLORS, MAX_CARDS)
    line = pile[::-1] + indices(keys["deck"], f"{field}.deck", COLORS, MAX_CARDS)
    for color, held in Counter(line).items():
        option = "wild_cards" if color == WILD else "cards_per_color"
        if held > state[option]:
            raise InputError(
                f"{field} holds {held} {COLORS[color]} card(s), "
                f"and the option {option} allows {int(state[option])}"
            )
    if not line:
        if state.winner != NOBODY:
            raise InputError(
                f"{field} has no cards, and only one player, the winner, can have none"
            )
        state.winner = seat
    state.line[seat, : len(line)] = line
    state.total[seat], state.pile_size[seat], state.held[seat] = len(line), len(pile), pack(line)
    state.deck_seen[seat] = flag(keys.get("deck_seen", False), f"{field}.deck_seen")
    note_cards_in_sight(state, seat)


def _read_past(keys: dict[str, Any], state: State) -> None:
    players = int(state.num_players)
    if keys.get("last_move") is not None:
        state.last_moves[:players] = _moves(keys["last_move"], "last_move", players)
    state.shed = _seats(keys.get("landed", []), "landed", players)
    for field, entry in history_in(keys, state):
        tick = table(entry, field, ("move",), ("landed", "kept"))
        moves = np.array(_moves(tick["move"], f"{field}.move", players))
        if moves.max() >= STACK + state.num_stacks:
            raise InputError(f"{field}.move names a stack that this table does not have")
        landed = _seats(tick.get("landed", []), f"{field}.landed", players)
        kept = _seats(tick.get("kept", []), f"{field}.kept", players)
        if landed & (kept | sum(map(bit, np.flatnonzero(moves < START).tolist()))):
            raise InputError(f"{field}.landed lists a seat that played no card, or kept it")
        log_tick(state, moves, landed, kept)


def _moves(value: object, field: str, players: int) -> list[int]:
    try:
        return read_moves(value, players)
    except IllegalMoveError as error:
        raise InputError(f"{field}: {error}") from None


def _seats(value: object, field: str, players: int) -> int:
    """A bit for each seat listed."""
    seats = items(value, field, 0, players)
    return sum({bit(whole_number(seat, f"each of {field}", 0, players - 1)) for seat in seats})
