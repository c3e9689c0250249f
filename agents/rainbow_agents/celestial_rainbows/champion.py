"""The `champion` of Celestial Rainbows, and the cheating `oracle`: a value network and a search."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from rainbow_agents.celestial_rainbows.afterstates import (
    CHEATING,
    EDITS,
    FAIR,
    TITLE,
    Choices,
    choices_in,
    idle_cost,
)
from rainbow_agents.networks.weights import Network, value_network
from rainbow_envs.celestial_rainbows.actions import NO_ACTION, actions_for
from rainbow_envs.celestial_rainbows.moves import LAST_RESORT, POWER, SWAP, move_of, parts_of
from rainbow_envs.celestial_rainbows.rules import begin_move, status_of, turn_is_over
from rainbow_envs.celestial_rainbows.state import RECORD
from rainbow_envs.core.game import engine_of
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import PLAYING, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.jit.compiling import kernel
from rainbow_envs.seating.assessment import Assessment, softmax
from rainbow_envs.seating.policy import Seated
from rainbow_envs.support.errors import IllegalMoveError

FOLLOW_UPS = 4  # first moves of a turn whose second move is searched, at budget 1
SOFTNESS = 0.005  # rainbows by which an action trails one that is e times as probable
_SIGNS = np.array([-1] * (EDITS // 2) + [1] * (EDITS // 2) + [1], np.float32)  # edits, then table


@kernel(TITLE)
def _begin_moves(states: Array, moves: Array, costs: Array, goes_on: Array) -> None:
    """`goes_on` says where the mover acts again with nothing hidden having come to light."""
    for index in range(len(states)):
        state, kind = states[index], parts_of(moves[index])[0]
        costs[index] = idle_cost(state, moves[index])
        begin_move(state, moves[index])
        is_foreseeable = kind != LAST_RESORT and kind != POWER
        goes_on[index] = is_foreseeable and status_of(state) == PLAYING and not turn_is_over(state)


@kernel(TITLE)
def _find_actions(states: Array, moves: Array, rows: Array, actions: Array) -> None:
    for index, row in enumerate(rows):
        actions[row, 0], actions[row, 1] = actions_for(states[index], moves[index])


@kernel(TITLE)
def _find_openings(states: Array, game_of: Array, moves: Array, actions: Array) -> None:
    """The two actions that can begin each move: a swap may be picked from either card."""
    for index, move in enumerate(moves):
        state, (kind, first, second) = states[game_of[index]], parts_of(move)
        actions[index, 0] = actions[index, 1] = actions_for(state, move)[0]
        if kind == SWAP:
            actions[index, 1] = actions_for(state, move_of(SWAP, second, first))[0]


class _Searched(NamedTuple):
    """Every legal move of some games."""

    moves: Array
    game_of: Array
    worth: Array
    visits: Array  # the tables scored for it
    best: Array  # each game's move


class Champion:
    """Plans both actions of a turn. The network has learned the average over the draws."""

    wants_games = True
    memory_size = 1  # one more than the action that completes a swap or karma
    layout, file_name = FAIR, "champion"

    def __init__(
        self,
        spec: GameSpec,
        options: BaseOptions,
        budget: float = 1,
        network: Network | None = None,
    ) -> None:
        self._network = value_network(network, f"{spec.id}-{self.file_name}", self.layout)
        self._weight = np.array(self._network.layers[0][0], order="C")
        self._weight[0] = 0  # the feature that is always 0
        self._follow_ups = round(FOLLOW_UPS * budget)

    def __call__(self, games: Sequence[Seated], masks: Array, memory: Array | None = None) -> Array:
        memory = np.zeros((len(games), 1)) if memory is None else memory
        states = _states_of(list(compress(games, memory[:, 0] == 0)))
        return _carry_out(states, self._search(states).best if len(states) else None, memory)

    def assess(
        self, games: Sequence[Seated], masks: Array, memory: Array | None = None
    ) -> Assessment:
        """An action is worth the best move that it begins, and never more than the one chosen."""
        memory = np.zeros((len(games), 1)) if memory is None else memory
        states, is_free = _states_of(games), memory[:, 0] == 0
        found = self._search(states)
        actions = _carry_out(states[is_free], found.best[is_free], memory)
        openings = np.empty((len(found.moves), 2), np.int64)
        _find_openings(states, found.game_of, found.moves, openings)
        values, visits = np.full(masks.shape, -np.inf), np.zeros(masks.shape)
        np.maximum.at(values, (found.game_of[:, None], openings), found.worth[:, None])
        visits_each = found.visits[:, None] / (1 + (openings[:, :1] == openings[:, 1:]))
        np.add.at(visits, (found.game_of[:, None], openings), visits_each)
        values = np.minimum(values, np.take_along_axis(values, actions[:, None], axis=1))
        values[masks == 0] = -np.inf
        probabilities = softmax(values / SOFTNESS)
        return Assessment(actions, probabilities, np.where(masks, values, np.nan), visits)

    def _search(self, states: Array) -> _Searched:
        """The search stops before every draw, so the order of the unseen cards cannot matter."""
        choices = choices_in(states, self.layout)
        game_of = np.repeat(np.arange(len(states)), np.diff(choices.starts))
        if not np.diff(choices.starts).all():
            raise IllegalMoveError("the game is over")
        worth = self._worth_of(choices)
        rank = np.arange(len(worth)) - choices.starts[game_of]
        tried = np.lexsort((-worth, game_of))[rank < max(self._follow_ups, 1)]
        moves, games, visits = choices.moves[tried], game_of[tried], np.ones(len(worth))

        after, costs, goes_on = (
            states[games],
            np.empty_like(worth[tried]),
            np.empty_like(tried, bool),
        )
        _begin_moves(after, moves, costs, goes_on)
        goes_on &= np.bincount(games)[games] > 1
        if goes_on.any():
            replies = choices_in(after[goes_on], self.layout)
            best_replies = np.maximum.reduceat(self._worth_of(replies), replies.starts[:-1])
            worth[tried[goes_on]] = best_replies - costs[goes_on]
            visits[tried[goes_on]] += np.diff(replies.starts)
        firsts = np.searchsorted(games, np.arange(len(states)))
        best = moves[np.lexsort((-worth[tried], games))[firsts]]
        return _Searched(choices.moves, game_of, worth, visits, best)

    def _worth_of(self, choices: Choices) -> Array:
        from scipy.sparse import csr_array  # slow to import, and only searches need it

        # Editing the first layer's product is far cheaper than multiplying each move anew.
        products = choices.tables.astype(np.float32) @ self._weight
        columns = np.column_stack([choices.edits, len(self._weight) + choices.table_of])
        signs = np.tile(_SIGNS, len(columns))
        starts = np.arange(0, columns.size + 1, len(_SIGNS))
        edited = csr_array(
            (signs, columns.ravel(), starts), (len(columns), len(self._weight) + len(products))
        )
        values = self._network.finish(edited @ np.concatenate([self._weight, products]))
        return np.asarray(choices.banked + values[:, 0])


def _states_of(games: Sequence[Seated]) -> Array:
    states = np.empty(len(games), RECORD)
    for index, (game, _) in enumerate(games):
        states[index] = engine_of(game).states[0]
    return states


def _carry_out(states: Array, moves: Array | None, memory: Array) -> Array:
    """Each row's planned action. `states` and `moves` are for the rows that have no plan."""
    actions = np.full((len(memory), 2), NO_ACTION)
    actions[:, 0] = memory[:, 0] - 1
    if moves is not None:
        _find_actions(states, moves, np.flatnonzero(actions[:, 0] == NO_ACTION), actions)
    memory[:, 0] = actions[:, 1] + 1
    return actions[:, 0]


class Oracle(Champion):
    """Cheats: it sees every hand and the top of the deck. A mark of the headroom, not a player."""

    cheats = True
    layout, file_name = CHEATING, "oracle"
