"""The `champion` of Rainbow Bunny Bop: a tree search a few ticks deep, over resampled decks.

Once a deck has been through one pass its order is public, so the near future is almost certain,
and the search finds when to wait for a card and when to hold one back from a rival.
"""

from collections.abc import Sequence

import numpy as np

from rainbow_agents.bunny_bop import habits
from rainbow_agents.bunny_bop.outlook import FACTS, TITLE, chance_to_win
from rainbow_agents.network import Network, value_network
from rainbow_envs.bunny_bop.hidden import redeal_hidden
from rainbow_envs.bunny_bop.legality import legal_moves
from rainbow_envs.bunny_bop.notation import MOVES
from rainbow_envs.bunny_bop.rules import play_tick
from rainbow_envs.bunny_bop.state import FLIP, START
from rainbow_envs.core.arrays import MAX_PLAYERS, PLAYING, Array, State
from rainbow_envs.core.cards import colors_in
from rainbow_envs.core.compiling import compiled, inlined, kernel
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.policy import Seated
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.core.words import lowest_bit

SIMULATIONS = 300  # a move, at budget 1
HORIZON = 8  # ticks
EXPLORATION = 0.1
TRIES_OF_USUAL = 3  # before a node explores other moves
LONGEST_BLOCK = 30  # ticks
_PRIME = (1 << 31) - 1

NODE = np.dtype(
    (np.record, [("key", "i8"), ("visits", "f4", len(MOVES)), ("wins", "f4", len(MOVES))])
)


@inlined
def _key_of(state: State) -> int:
    """A hash of what the table shows. It is never 0, which marks a free node."""
    key = (int(state.wanted) + int(state.tick)) % _PRIME
    for seat in range(state.num_players):
        cards = int(state.total[seat]) << 12 | int(state.pile_size[seat]) << 4 | state.top[seat] + 1
        key = (key * 1_000_003 + cards) % _PRIME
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


@kernel(TITLE)
def _search(
    root: Array,
    seat: int,
    simulations: int,
    weights: Array,
    memory: Array,
    tree: Array,
    copies: Array,
    patience: Array,
    facts: Array,
    moves: Array,
    path: Array,
) -> int:
    habits.watch(root[0], memory, patience)
    for situation in range(habits.SITUATIONS):
        patience[seat, situation] = situation == habits.COMING
    state = copies[0]
    for _ in range(simulations):
        copies[0] = root[0]
        redeal_hidden(state, seat)
        depth, in_tree = 0, True
        for _ in range(HORIZON):
            wanted, showing = colors_in(state.wanted), habits.colors_showing(state)
            for other in range(state.num_players):
                situation = habits.situation_of(state.top[other], wanted, showing)
                moves[other] = habits.expected_move(state, other, situation, patience[other])
            if in_tree:
                key = _key_of(state)
                index = _node_for(tree, key)
                in_tree, tree[index].key = tree[index].key != 0, key
                moves[seat] = _most_promising(tree[index], legal_moves(state, seat), moves[seat])
                path[depth, 0], path[depth, 1] = index, moves[seat]
                depth += 1
            play_tick(state, moves)
            if state.status != PLAYING:
                break
        chance = chance_to_win(state, seat, weights, facts)
        for step in range(depth):
            tree[path[step, 0]].visits[path[step, 1]] += 1
            tree[path[step, 0]].wins[path[step, 1]] += chance
        root[0].rng = state.rng
    return _node_for(tree, _key_of(root[0]))


class Champion:
    wants_games = True
    memory_size = 2 + MAX_PLAYERS * habits.SEAT_MEMORY
    layout = FACTS

    def __init__(
        self,
        spec: GameSpec,
        options: BaseOptions,
        budget: float = 1,
        network: Network | None = None,
    ) -> None:
        network = value_network(network, f"{spec.id}-champion", FACTS)
        self._weights = network.layers[0][0][:, 0].copy()
        self._simulations = max(round(SIMULATIONS * budget), 1)
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, games: Sequence[Seated], masks: Array, memory: Array | None = None) -> Array:
        memory = np.zeros((len(games), self.memory_size), np.float32) if memory is None else memory
        return np.array([self._move(*row) for row in zip(games, masks, memory, strict=True)])

    def _move(self, seated: Seated, mask: Array, memory: Array) -> int:
        game, seat = seated
        root = game.resample(seat, int(self._rng.integers(1 << 63)))._states
        tick = int(root["tick"][0])
        if (cards := root["total"].sum()) != memory[0]:
            memory[:2] = cards, tick
        tree = np.zeros(2 << self._simulations.bit_length(), NODE)  # never half full
        scratch = (
            root.copy(),
            np.zeros((MAX_PLAYERS, habits.SITUATIONS)),
            np.zeros((MAX_PLAYERS, FACTS.size), np.float32),
            np.zeros(MAX_PLAYERS, np.int64),
            np.zeros((HORIZON, 2), np.int64),
        )
        seats = memory[2:].reshape(MAX_PLAYERS, habits.SEAT_MEMORY)
        node = _search(root, seat, self._simulations, self._weights, seats, tree, *scratch)
        # Holding the one card that fits would freeze the table until `max_cycles`, and win nothing.
        plays = mask[START:].nonzero()[0]
        if tick - memory[1] > LONGEST_BLOCK:
            return START + int(plays[0]) if len(plays) else FLIP
        return int(tree[node].visits.argmax())
