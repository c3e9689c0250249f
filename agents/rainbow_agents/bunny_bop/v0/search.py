"""The champion's tree search: its own moves, against the moves that it expects of its rivals."""

from typing import NamedTuple

import numpy as np

from rainbow_agents.bunny_bop.tree import (
    HORIZON,
    Tally,
    back_up,
    empty_tree,
    key_of,
    most_promising,
    node_for,
)
from rainbow_agents.bunny_bop.v0.rivals import Predictor, predict, watch
from rainbow_agents.bunny_bop.win_chances import TITLE, Judge, chance_to_win
from rainbow_envs.bunny_bop.hidden import redeal_hidden
from rainbow_envs.bunny_bop.legality import legal_moves
from rainbow_envs.bunny_bop.rules import play_tick
from rainbow_envs.core.cards import bit
from rainbow_envs.core.record import MAX_PLAYERS, PLAYING, Array, State
from rainbow_envs.core.rng import random_below, random_fraction, seed_game
from rainbow_envs.jit.compiling import compiled, kernel
from rainbow_envs.jit.intrinsics import count_bits, lowest_bit, nth_bit


class _Search(NamedTuple):
    seat: int
    rivals: Array
    predictor: Predictor
    judge: Judge
    tree: Array
    styles: Array  # the rest is room to work in
    moves: Array
    path: Array


@compiled
def _choose_moves(state: State, search: _Search) -> int:
    """Fill `search.moves`, and return the node of this table."""
    key = key_of(state)
    index = node_for(search.tree, key)
    node = search.tree[index]
    for seat in range(state.num_players):
        if node.key == 0:
            node.expected[seat] = predict(state, seat, search.styles[seat], search.predictor)
        legal, move = legal_moves(state, seat), int(node.expected[seat])
        if not legal & bit(move):  # another table has the same key
            move = lowest_bit(legal)
        if seat == search.seat:
            move = most_promising(node, legal, move)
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
    back_up(
        search.tree, path, depth, chance_to_win(state, search.seat, search.styles, search.judge)
    )


@kernel(TITLE)
def _grow(root: Array, copies: Array, simulations: int, seed: int, search: _Search) -> int:
    seat, state = search.seat, copies[0]
    watch(root[0], search.rivals, search.predictor)
    for other in range(root[0].num_players):
        search.styles[other] = search.rivals[other].style
    search.styles[seat] = search.predictor.styles - 1
    index = node_for(search.tree, key_of(root[0]))
    node, legal = search.tree[index], legal_moves(root[0], seat)
    for _ in range(simulations):
        copies[0] = root[0]
        # Every move's nth try meets the same decks and races, so that luck cancels between them.
        seed_game(state, seed + int(node.visits[most_promising(node, legal, node.expected[seat])]))
        redeal_hidden(state, seat)
        _simulate(state, search)
    return index


def tally_moves(
    root: Array, seat: int, simulations: int, rivals: Array, predictor: Predictor, judge: Judge
) -> Tally:
    """Search from a resampled game. `rivals` is brought up to date with its last tick."""
    tree = empty_tree(simulations)
    styles, moves = np.zeros((2, MAX_PLAYERS), np.int64)
    path = np.zeros((HORIZON, 2), np.int64)
    search = _Search(seat, rivals, predictor, judge, tree, styles, moves, path)
    index = _grow(root, root.copy(), simulations, int(root["rng"][0]) >> 8, search)
    return Tally(tree[index]["visits"], tree[index]["wins"])
