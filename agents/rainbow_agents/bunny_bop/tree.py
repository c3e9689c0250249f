"""The tree of a search over one seat's moves: a hash table of the tables that it has reached."""

from typing import NamedTuple

import numpy as np

from rainbow_envs.bunny_bop.notation import MOVES
from rainbow_envs.core.record import MAX_PLAYERS, Array, State
from rainbow_envs.jit.compiling import compiled, inlined
from rainbow_envs.jit.intrinsics import lowest_bit

HORIZON = 8  # ticks
EXPLORATION = 0.1
TRIES_OF_USUAL = 3  # before a node explores other moves
_PRIME = (1 << 31) - 1

NODE = np.dtype(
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


class Tally(NamedTuple):
    """What a search found of each move at its root."""

    visits: Array
    wins: Array  # the sum of the chances to win


def empty_tree(simulations: int) -> Array:
    """With room to spare: a hash table must never be half full."""
    return np.zeros(2 << (simulations * HORIZON).bit_length(), NODE)


@inlined
def key_of(state: State) -> int:
    """A hash of what the table shows. It is never 0, which marks a free node."""
    key = (int(state.wanted) + int(state.tick)) % _PRIME
    for seat in range(state.num_players):
        pile = int(state.pile_size[seat]) << 4 | state.top[seat] + 1
        key = ((key * 1_000_003 + pile) * 1009 % _PRIME + int(state.held[seat])) % _PRIME
    for place in range(state.num_stacks):
        key = key * 7 + int(state.height[place])
    return key + 1


@inlined
def node_for(tree: Array, key: int) -> int:
    index = key % _PRIME * 48271 >> 8 & len(tree) - 1
    while tree[index].key != 0 and tree[index].key != key:
        index = index + 1 & len(tree) - 1
    return index


@compiled
def most_promising(node: State, legal: int, usual: int) -> int:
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


@inlined
def back_up(tree: Array, path: Array, depth: int, chance: float) -> None:
    """Credit a simulation's chance to win to each `(node, move)` on its path."""
    for step in range(depth):
        node, move = tree[path[step, 0]], path[step, 1]
        node.visits[move] += 1
        node.wins[move] += chance
