"""The `champion` of Rainbow Bunny Bop: a tree search a few ticks deep, over resampled decks.

Once a deck has been through one pass its order is public, so the near future is almost certain,
and the search finds when to wait for a card and when to hold one back from a rival.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from rainbow_agents.bunny_bop.searching import (
    Decision,
    SearchingPolicy,
    has_blocked_too_long,
    unthinking_move,
)
from rainbow_agents.bunny_bop.v0.rivals import RIVAL, Predictor
from rainbow_agents.bunny_bop.v0.search import tally_moves
from rainbow_agents.bunny_bop.win_chances import V0_FACTS, Judge
from rainbow_agents.networks.compiled import packed
from rainbow_agents.networks.weights import Network, value_network
from rainbow_envs.core.game import engine_of
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import MAX_PLAYERS, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Seated


class Champion(SearchingPolicy):
    memory_size = 2 + MAX_PLAYERS * RIVAL.itemsize // 4  # the last play, then each seat's `RIVAL`
    effort, layout = (150, 450), V0_FACTS

    def __init__(
        self,
        spec: GameSpec,
        options: BaseOptions,
        budget: float = 1,
        network: Network | None = None,
    ) -> None:
        self._values = packed(value_network(network, "bunny_bop_v0-champion", V0_FACTS))
        super().__init__(budget)

    def _decisions(
        self, games: Sequence[Seated], masks: Array, memory: Array
    ) -> Iterator[Decision]:
        return map(self._decision, games, masks, memory)

    def _decision(self, seated: Seated, mask: Array, memory: Array) -> Decision:
        game, seat = seated
        root = engine_of(game.resample(seat, int(self._rng.integers(1 << 63)))).states
        root["seats"], root["history"] = root["num_players"], 0  # as the models of rivals see it
        rivals = memory[2:].view(RIVAL).reshape(MAX_PLAYERS)
        models = Predictor.at(game), Judge.using(self._values)
        search = partial(tally_moves, root, int(seat), self._simulations(root))
        if has_blocked_too_long(root, memory[:2]):
            return unthinking_move(mask), partial(search, rivals.copy(), *models)
        tally = search(rivals, *models)
        return int((tally.visits[: len(mask)] * mask).argmax()), tally
