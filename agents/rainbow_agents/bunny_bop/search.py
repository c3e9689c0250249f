"""The champion's tree search: its own moves, against the moves that it expects of its rivals."""

from typing import NamedTuple

import numpy as np

from rainbow_agents.bunny_bop.rivals import Predictor, predict, watch
from rainbow_agents.bunny_bop.win_chances import TITLE, Judge, chance_to_win
from rainbow_envs.bunny_bop.hidden import redeal_hidden
from rainbow_envs.bunny_bop.legality import legal_moves
from rainbow_envs.bunny_bop.notation import MOVES
from rainbow_envs.bunny_bop.rules import play_tick
from rainbow_envs.core.cards import bit
from rainbow_envs.core.record import MAX_PLAYERS, PLAYING, Array, State
from rainbow_envs.core.rng import random_below, random_fraction, seed_game
from rainbow_envs.jit.compiling import compiled, inlined, kernel
from rainbow_envs.jit.intrinsics import count_bits, lowest_bit, nth_bit

HORIZON = 8  # ticks
EXPLORATION = 0.1
TRIES_OF_USUAL = 3  # before a node explores other moves
_PRIME = (1 << 31) - 1

_NODE = np.dtype(
    (
        np.record,
        [
            ("key", "i8"),
            ("expected", "i1", MAX_PLAYERS),  # each seat's usual move, which is slow to predict
            ("visits", "f4", len(MOVES)),
            ("wins", "f4", len(MOVES)),
        ],
    )
)


class _Search(NamedTuple):
    seat: int
    rivals: Array
    predictor: Predictor
    judge: Judge
    tree: Array  # a hash table of nodes, never half full
    styles: Array  # the rest is room to work in
    moves: Array
    path: Array


@inlined
def _key_of(state: State) -> int:
    """A hash of what the table shows. It is never 0, which marks a free node."""
    key = (int(state.wanted) + int(state.tick)) % _PRIME
    for seat in range(state.num_players):
        pile = int(state.pile_size[seat]) << 4 | state.top[seat] + 1
        key = ((key * 1_000_003 + pile) * 1009 % _PRIME + int(state.held[seat])) % _PRIME
    for place in range(state.num_stacks):
        key = key * 7 + int(state.height[place])
    return key + 1


@inlined
def _node_for(tree: Array, key: int) -> int:
    index = key % _PRIME * 48271 >> 8 & len(tree) - 1
    while tree[index].key != 0 and tree[index].key != key:
        index = index + 1 & len(tree) - 1
    return index


@compiled
def _most_promising(node: State, legal: int, usual: int) -> int:
    """UCB1, trying the usual move first."""
    if node.visits[usual] == 0:
        return usual
    visits = 0.0
    for move in range(len(node.visits)):
        visits += node.visits[move]
    best, best_bound = usual, -1.0
    while legal:
        move, legal = lowest_bit(legal), legal & legal - 1
        tries = node.visits[move]
        if tries == 0:
            if visits >= TRIES_OF_USUAL:
                return move
            continue
        bound = node.wins[move] / tries + EXPLORATION * np.sqrt(np.sqrt(visits) / tries)
        if bound > best_bound:
            best, best_bound = move, bound
    return best


@compiled
def _choose_moves(state: State, search: _Search) -> int:
    """Fill `search.moves`, and return the node of this table."""
    key = _key_of(state)
    index = _node_for(search.tree, key)
    node = search.tree[index]
    for seat in range(state.num_players):
        if node.key == 0:
            node.expected[seat] = predict(state, seat, search.styles[seat], search.predictor)
        legal, move = legal_moves(state, seat), int(node.expected[seat])
        if not legal & bit(move):  # another table has the same key
            move = lowest_bit(legal)
        if seat == search.seat:
            move = _most_promising(node, legal, move)
        elif random_fraction(state) < search.rivals[seat].surprise:
            move = nth_bit(legal, random_below(state, count_bits(legal)))
        search.moves[seat] = move
    node.key = key
    return index


@compiled
def _simulate(state: State, search: _Search) -> None:
    depth, path = 0, search.path
    while depth < HORIZON and state.status == PLAYING:
        path[depth, 0] = _choose_moves(state, search)
        path[depth, 1] = search.moves[search.seat]
        depth += 1
        play_tick(state, search.moves)
    chance = chance_to_win(state, search.seat, search.styles, search.judge)
    for step in range(depth):
        node, move = search.tree[path[step, 0]], path[step, 1]
        node.visits[move] += 1
        node.wins[move] += chance


@kernel(TITLE)
def _grow(root: Array, copies: Array, simulations: int, seed: int, search: _Search) -> int:
    seat, state = search.seat, copies[0]
    watch(root[0], search.rivals, search.predictor)
    for other in range(root[0].num_players):
        search.styles[other] = search.rivals[other].style
    search.styles[seat] = search.predictor.styles - 1
    index = _node_for(search.tree, _key_of(root[0]))
    node, legal = search.tree[index], legal_moves(root[0], seat)
    for _ in range(simulations):
        copies[0] = root[0]
        # Every move's nth try meets the same decks and races, so that luck cancels between them.
        seed_game(state, seed + int(node.visits[_most_promising(node, legal, node.expected[seat])]))
        redeal_hidden(state, seat)
        _simulate(state, search)
    return index


def visits_by_move(
    root: Array, seat: int, simulations: int, rivals: Array, predictor: Predictor, judge: Judge
) -> Array:
    """Search from a resampled game. `rivals` is brought up to date with its last tick."""
    tree = np.zeros(2 << (simulations * HORIZON).bit_length(), _NODE)
    styles, moves = np.zeros((2, MAX_PLAYERS), np.int64)
    path = np.zeros((HORIZON, 2), np.int64)
    search = _Search(seat, rivals, predictor, judge, tree, styles, moves, path)
    index = _grow(root, root.copy(), simulations, int(root["rng"][0]) >> 8, search)
    return np.asarray(tree[index].visits)
