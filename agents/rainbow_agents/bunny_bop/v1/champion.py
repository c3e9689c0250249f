"""`expert@N` and the `champion` of `bunny_bop_v1`: the expert's moves, checked by a search."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from rainbow_agents.bunny_bop.searching import (
    SearchingPolicy,
    has_blocked_too_long,
    unthinking_move,
)
from rainbow_agents.bunny_bop.v1.habits import RIVAL, TABLE_KINDS
from rainbow_agents.bunny_bop.v1.search import Search
from rainbow_agents.bunny_bop.v1.situations import CHOICES, SITUATIONS
from rainbow_agents.bunny_bop.win_chances import GREEDY, TRAINED, V1_FACTS
from rainbow_agents.networks.compiled import packed
from rainbow_agents.networks.weights import Network, shipped_file, value_network
from rainbow_envs.bunny_bop_v1 import SPEC, Options
from rainbow_envs.core.game import engine_of
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import MAX_PLAYERS, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Seated
from rainbow_envs.support.errors import InputError

LEANING = 0.0015  # the chance to win that one of the expert's logits is worth
FARTHEST_LEANING = 0.5

#: The expert's observation, followed by the last tick.
_SHOWN = Options(pad_to=MAX_PLAYERS, history=1)
_NEXT_TICK, _LAST_PLAY, _RIVALS = 0, slice(1, 3), 3  # in a seat's memory


@cache
def known_styles() -> tuple[Array, int, Array]:
    """Their habits, the expert's place among them, and what the judge takes each for."""
    stored = Network.load(shipped_file(SPEC, "habits"))
    [(chances, _)], names = stored.layers, stored.notes["styles"]
    habits = chances.reshape(SITUATIONS.size, TABLE_KINDS, len(names), CHOICES).swapaxes(0, 1)
    judged_as = np.where(np.isin(names, stored.notes["trained"]), TRAINED, GREEDY)
    return np.ascontiguousarray(habits), names.index("expert"), judged_as


class SearchingExpert(SearchingPolicy):
    """Expects each rival to be of any known style, and learns nothing about it."""

    wants_history = 0
    effort = 100, 250

    def __init__(
        self,
        spec: GameSpec,
        options: BaseOptions,
        budget: float,
        expert: Network,
        judge: Network | None = None,
    ) -> None:
        super().__init__(budget)
        self._players, self._expert = options.num_players, expert
        self._judge = packed(value_network(judge, "bunny_bop_v1-champion", V1_FACTS))
        self.memory_size = _RIVALS + options.num_players * RIVAL.itemsize // 4

    def _moves(self, games: Sequence[Seated], masks: Array, memory: Array) -> list[int]:
        if any(game.options.num_players != self._players for game, _ in games):
            raise InputError(
                f"this policy was loaded for {self._players} players, and the table has another "
                "number; give load_policy the table's options"
            )
        roots = [engine_of(game).states for game, _ in games]
        seen = _observations(roots, np.array([seat for _, seat in games], np.int64))
        logits = self._expert(seen[:, : len(self._expert.layers[0][0])])[:, : masks.shape[1]]
        logits = np.where(masks, logits, -np.inf)
        leanings = np.maximum(
            LEANING * (logits - logits.max(axis=1, keepdims=True)), -FARTHEST_LEANING
        )
        last_moves = SPEC.encoding(_SHOWN).decode(seen)["past_moves"][:, 0] - 1
        search, moves = Search.using(*known_styles(), self._judge), []
        for row, (root, (_, seat)) in enumerate(zip(roots, games, strict=True)):
            own, tick = memory[row], int(root["tick"][0])
            rivals = own[_RIVALS:].view(RIVAL)
            if self.wants_history:
                was_watching, own[_NEXT_TICK] = own[_NEXT_TICK] == tick, tick + 1
                search.watch(root, int(seat), np.where(was_watching, last_moves[row], -1), rivals)
            if masks[row].sum() == 1 or has_blocked_too_long(root, own[_LAST_PLAY]):
                moves.append(unthinking_move(masks[row]))
            else:
                effort = self._simulations(root), int(self._rng.integers(1 << 62))
                visits = search.visits(root, int(seat), rivals, leanings[row], *effort)
                moves.append(int(visits.argmax()))
        return moves


class Champion(SearchingExpert):
    """Learns each rival's habits from the moves that it makes."""

    wants_history = 1
    layout = V1_FACTS

    def __init__(
        self,
        spec: GameSpec,
        options: BaseOptions,
        budget: float = 1,
        network: Network | None = None,
    ) -> None:
        expert = Network.load(shipped_file(spec, "expert"))
        super().__init__(spec, options, budget, expert, judge=network)


def _observations(roots: Sequence[Array], seats: Array) -> Array:
    states = np.concatenate(roots, dtype=roots[0].dtype)
    for name in ("seats", "history", "memory", "patience"):
        states[name] = getattr(_SHOWN, name)
    seen = np.empty((len(seats), SPEC.encoding(_SHOWN).observation.size), np.int8)
    SPEC.kernels.observe_seats(states, np.arange(len(seats)), seats, seen)
    return seen
