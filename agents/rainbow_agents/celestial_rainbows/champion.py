"""The `champion` of Celestial Rainbows, and the cheating `oracle`: a value network and a search."""

from collections.abc import Sequence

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
from rainbow_envs.celestial_rainbows.moves import LAST_RESORT, POWER, parts_of
from rainbow_envs.celestial_rainbows.rules import begin_move, status_of, turn_is_over
from rainbow_envs.celestial_rainbows.state import RECORD
from rainbow_envs.core.game import engine_of
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import PLAYING, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.jit.compiling import kernel
from rainbow_envs.seating.policy import Seated
from rainbow_envs.support.errors import IllegalMoveError

FOLLOW_UPS = 4  # first moves of a turn whose second move is searched, at budget 1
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
        actions = np.full((len(games), 2), NO_ACTION)
        actions[:, 0] = memory[:, 0] - 1
        if len(rows := np.flatnonzero(actions[:, 0] == NO_ACTION)):
            states = np.empty(len(rows), RECORD)
            for index, row in enumerate(rows.tolist()):
                states[index] = engine_of(games[row][0]).states[0]
            _find_actions(states, self._best_moves(states), rows, actions)
        memory[:, 0] = actions[:, 1] + 1
        return actions[:, 0]

    def _best_moves(self, states: Array) -> Array:
        """The search stops before every draw, so the order of the unseen cards cannot matter."""
        choices = choices_in(states, self.layout)
        game_of = np.repeat(np.arange(len(states)), np.diff(choices.starts))
        if not np.diff(choices.starts).all():
            raise IllegalMoveError("the game is over")
        worth = self._worth_of(choices)
        rank = np.arange(len(worth)) - choices.starts[game_of]
        tried = np.lexsort((-worth, game_of))[rank < max(self._follow_ups, 1)]
        moves, worth, game_of = choices.moves[tried], worth[tried], game_of[tried]

        after, costs, goes_on = states[game_of], np.empty_like(worth), np.empty(len(moves), bool)
        _begin_moves(after, moves, costs, goes_on)
        goes_on &= np.bincount(game_of)[game_of] > 1
        if goes_on.any():
            replies = choices_in(after[goes_on], self.layout)
            best_replies = np.maximum.reduceat(self._worth_of(replies), replies.starts[:-1])
            worth[goes_on] = best_replies - costs[goes_on]
        firsts = np.searchsorted(game_of, np.arange(len(states)))
        return np.asarray(moves[np.lexsort((-worth, game_of))[firsts]])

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


class Oracle(Champion):
    """Cheats: it sees every hand and the top of the deck. A mark of the headroom, not a player."""

    cheats = True
    layout, file_name = CHEATING, "oracle"
