"""The `champion` of Rainbow Bunny Bop: a tree search a few ticks deep, over resampled decks.

Once a deck has been through one pass its order is public, so the near future is almost certain,
and the search finds when to wait for a card and when to hold one back from a rival.
"""

from collections.abc import Sequence

import numpy as np

from rainbow_agents.bunny_bop.v0.rivals import RIVAL, Predictor
from rainbow_agents.bunny_bop.v0.search import visits_by_move
from rainbow_agents.bunny_bop.win_chances import FACTS, Judge
from rainbow_agents.networks.compiled import packed
from rainbow_agents.networks.weights import Network, value_network
from rainbow_envs.bunny_bop.state import FLIP, START
from rainbow_envs.core.game import engine_of
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import MAX_PLAYERS, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Seated

EARLY_SIMULATIONS, LATE_SIMULATIONS = 150, 450  # a move, at budget 1
LATE_CARDS = 7  # thinking pays most once a seat is down to this many
LONGEST_BLOCK = 30  # ticks


class Champion:
    wants_games = True
    # The cards in play and the tick at which that last changed, then each seat's `RIVAL`.
    memory_size = 2 + MAX_PLAYERS * RIVAL.itemsize // 4
    layout = FACTS

    def __init__(
        self,
        spec: GameSpec,
        options: BaseOptions,
        budget: float = 1,
        network: Network | None = None,
    ) -> None:
        self._values = packed(value_network(network, "bunny_bop_v0-champion", FACTS))
        self._budget = budget
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, games: Sequence[Seated], masks: Array, memory: Array | None = None) -> Array:
        memory = np.zeros((len(games), self.memory_size), np.float32) if memory is None else memory
        return np.array([self._move(*row) for row in zip(games, masks, memory, strict=True)])

    def _move(self, seated: Seated, mask: Array, memory: Array) -> int:
        game, seat = seated
        root = engine_of(game.resample(seat, int(self._rng.integers(1 << 63)))).states
        root["seats"], root["history"] = root["num_players"], 0  # as the models of rivals see it
        tick = int(root["tick"][0])
        if (cards := root["total"].sum()) != memory[0]:
            memory[:2] = cards, tick
        # Holding the one card that fits would freeze the table until `max_cycles`, and win nothing.
        if tick - memory[1] > LONGEST_BLOCK:
            plays = mask[START:].nonzero()[0]
            return START + int(plays[0]) if len(plays) else FLIP
        is_late = root["total"][0, : game.options.num_players].min() <= LATE_CARDS
        usual = LATE_SIMULATIONS if is_late else EARLY_SIMULATIONS
        simulations = max(round(usual * self._budget), 1)
        rivals = memory[2:].view(RIVAL).reshape(MAX_PLAYERS)
        models = Predictor.at(game), Judge.using(self._values)
        visits = visits_by_move(root, int(seat), simulations, rivals, *models)
        return int((visits[: len(mask)] * mask).argmax())
