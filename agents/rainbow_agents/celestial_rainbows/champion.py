"""The `champion` of Celestial Rainbows, and the cheating `oracle`: a value network and a search."""

from collections.abc import Sequence
from typing import Any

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
from rainbow_agents.network import Network, value_network
from rainbow_envs.celestial_rainbows.actions import NO_ACTION, actions_for
from rainbow_envs.celestial_rainbows.game import Game
from rainbow_envs.celestial_rainbows.rules import begin_move, status_of, turn_is_over
from rainbow_envs.celestial_rainbows.state import LAST_RESORT, POWER, parts_of
from rainbow_envs.core.arrays import PLAYING, Array
from rainbow_envs.core.compiling import kernel
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.spec import GameSpec

FOLLOW_UPS = 4  # first moves of a turn whose second move is searched, at budget 1


@kernel(TITLE)
def _begin_moves(states: Array, moves: Array, costs: Array, goes_on: Array) -> None:
    """`goes_on` says where the mover acts again with nothing hidden having come to light."""
    for index in range(len(states)):
        state, kind = states[index], parts_of(moves[index])[0]
        costs[index] = idle_cost(state, moves[index])
        begin_move(state, moves[index])
        is_foreseeable = kind != LAST_RESORT and kind != POWER
        goes_on[index] = is_foreseeable and status_of(state) == PLAYING and not turn_is_over(state)


class Champion:
    """Plans both actions of a turn. The network has learned the average over the draws."""

    wants_views = True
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

    def __call__(self, seen: Sequence[Any], masks: Array, memory: Array | None = None) -> Array:
        memory = np.zeros((len(seen), 1)) if memory is None else memory
        actions = memory[:, 0].astype(np.int64) - 1
        memory[:] = 0
        for row in np.flatnonzero(actions == NO_ACTION):
            states = self._game_from(seen[row])._states
            actions[row], follow_up = actions_for(states[0], self._best_move(states))
            memory[row] = follow_up + 1
        return np.asarray(actions)

    def _game_from(self, seen: Any) -> Game:
        # Any arrangement of the unseen cards will do: the search stops before every draw.
        return Game.from_view(seen, seed=0)

    def _best_move(self, states: Array) -> int:
        choices = choices_in(states, self.layout)
        if len(choices.moves) == 1:
            return int(choices.moves[0])
        worth = self._worth_of(choices)
        best = np.argsort(-worth, kind="stable")[: max(self._follow_ups, 1)]
        moves, worth = choices.moves[best], worth[best]
        after = np.repeat(states, len(moves))
        costs, goes_on = np.empty_like(worth), np.empty(len(moves), bool)
        _begin_moves(after, moves, costs, goes_on)
        if len(moves) > 1 and goes_on.any():
            replies = choices_in(after[goes_on], self.layout)
            best_replies = np.maximum.reduceat(self._worth_of(replies), replies.starts[:-1])
            worth[goes_on] = best_replies - costs[goes_on]
        return int(moves[worth.argmax()])

    def _worth_of(self, choices: Choices) -> Array:
        # Editing the first layer's product is far cheaper than multiplying each move anew.
        products = (choices.tables.astype(np.float32) @ self._weight)[choices.table_of]
        for edit in range(EDITS // 2):
            products -= self._weight[choices.edits[:, edit]]
            products += self._weight[choices.edits[:, EDITS // 2 + edit]]
        return np.asarray(choices.banked + self._network.finish(products)[:, 0])


class Oracle(Champion):
    """Cheats: it sees every hand and the top of the deck. A mark of the headroom, not a player."""

    cheats = True
    layout, file_name = CHEATING, "oracle"

    def _game_from(self, seen: Any) -> Game:
        game: Game = seen
        return game
