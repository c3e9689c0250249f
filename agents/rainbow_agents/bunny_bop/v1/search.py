"""A tree search over one seat's moves, with its rivals' moves drawn from their habits."""

from typing import NamedTuple, Self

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
from rainbow_agents.bunny_bop.v1.habits import (
    draw_move,
    learn,
    table_kind,
    usual_move,
    write_beliefs,
)
from rainbow_agents.bunny_bop.v1.situations import write_situations
from rainbow_agents.bunny_bop.win_chances import TITLE, Judge, chance_to_win
from rainbow_agents.networks.compiled import Layers
from rainbow_envs.bunny_bop.hidden import redeal_hidden
from rainbow_envs.bunny_bop.legality import legal_moves
from rainbow_envs.bunny_bop.rules import play_tick
from rainbow_envs.core.cards import around, bit
from rainbow_envs.core.record import MAX_PLAYERS, PLAYING, Array, State
from rainbow_envs.core.rng import random_fraction, seed_game
from rainbow_envs.jit.compiling import compiled, inlined, kernel


class Search(NamedTuple):
    habits: Array  # for each kind of table
    own_style: int  # that it follows wherever the tree has nothing better
    judged_as: Array  # for each style, what the judge takes it for
    judge: Judge
    beliefs: Array  # the rest is room to work in
    styles: Array
    judged_styles: Array
    situations: Array
    moves: Array
    path: Array

    @classmethod
    def using(cls, habits: Array, own_style: int, judged_as: Array, judge: Layers) -> Self:
        beliefs, path = np.zeros((MAX_PLAYERS, habits.shape[2])), np.zeros((HORIZON, 2), np.int64)
        models = habits, own_style, judged_as, Judge.using(judge)
        styles, judged_styles, situations, moves = np.zeros((4, MAX_PLAYERS), np.int64)
        return cls(*models, beliefs, styles, judged_styles, situations, moves, path)

    def watch(self, root: Array, seat: int, last_moves: Array, rivals: Array) -> None:
        """Learn from the last tick, whose moves are counted from `seat`, and note this one's."""
        _watch(root, seat, last_moves, rivals, self)

    def tally_moves(
        self, root: Array, seat: int, rivals: Array, leanings: Array, simulations: int, seed: int
    ) -> Tally:
        """A move's leaning counts towards its chances to win only while the search lasts."""
        tree = empty_tree(simulations)
        index = _grow(root, root.copy(), seat, rivals, leanings, simulations, seed, tree, self)
        visits, wins = (tree[index][name][: len(leanings)] for name in Tally._fields)
        return Tally(visits, wins - visits * leanings)


@kernel(TITLE)
def _watch(root: Array, seat: int, last_moves: Array, rivals: Array, search: Search) -> None:
    state = root[0]
    write_situations(state, search.situations)
    for steps in range(1, state.num_players):
        other = around(seat, steps, state.num_players)
        rival, move = rivals[other], int(last_moves[steps])
        if move >= 0 and int(rival.legal) & bit(move):
            learn(search.habits[table_kind(state.num_players)], rival, move)
        rival.situation, rival.legal = search.situations[other], legal_moves(state, other)


@inlined
def _draw_styles(state: State, seat: int, search: Search) -> None:
    for other in range(state.num_players):
        style, mark = 0, random_fraction(state) - search.beliefs[other, 0]
        while mark > 0 and style + 1 < search.beliefs.shape[1]:
            style += 1
            mark -= search.beliefs[other, style]
        search.styles[other] = search.own_style if other == seat else style
        search.judged_styles[other] = search.judged_as[search.styles[other]]


@compiled
def _play_out(
    state: State, seat: int, first: int, rivals: Array, tree: Array, search: Search
) -> int:
    """Play on from the move `first`, and return the length of `search.path`."""
    depth, moves, habits = 0, search.moves, search.habits[table_kind(state.num_players)]
    while depth < HORIZON and state.status == PLAYING:
        key = key_of(state)
        index = node_for(tree, key)
        tree[index].key = key
        write_situations(state, search.situations)
        for other in range(state.num_players):
            situation, style = search.situations[other], search.styles[other]
            if other != seat:
                moves[other] = draw_move(state, other, situation, habits, rivals[other], style)
            elif depth:
                usual = usual_move(state, seat, situation, habits, style)
                moves[seat] = most_promising(tree[index], legal_moves(state, seat), usual)
            else:
                moves[seat] = first
        search.path[depth, 0], search.path[depth, 1] = index, moves[seat]
        depth += 1
        play_tick(state, moves)
    return depth


@kernel(TITLE)
def _grow(
    root: Array,
    copies: Array,
    seat: int,
    rivals: Array,
    leanings: Array,
    simulations: int,
    seed: int,
    tree: Array,
    search: Search,
) -> int:
    state, legal, usual = copies[0], legal_moves(root[0], seat), 0
    for other in range(state.num_players):
        write_beliefs(rivals[other], search.beliefs[other])
    for move in range(len(leanings)):
        usual = move if leanings[move] > leanings[usual] else usual
    index = node_for(tree, key_of(root[0]))
    for _ in range(simulations):
        copies[0] = root[0]
        first = most_promising(tree[index], legal, usual)
        # Every move's nth try meets the same decks, rivals and races, so that luck cancels.
        seed_game(state, seed + int(tree[index].visits[first]))
        redeal_hidden(state, seat)
        _draw_styles(state, seat, search)
        depth = _play_out(state, seat, first, rivals, tree, search)
        chance = chance_to_win(state, seat, search.judged_styles, search.judge)
        back_up(tree, search.path, depth, chance)
        tree[index].wins[first] += leanings[first]
    return index
