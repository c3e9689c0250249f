"""`NAME@N` and the `champion` of `bunny_bop_v1`: a network's moves, checked by a search."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from rainbow_agents.bunny_bop.searching import (
    Decision,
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
from rainbow_agents.policies.network import NetworkPolicy
from rainbow_agents.policies.scoring import LogitsPolicy
from rainbow_envs.bunny_bop_v1 import SPEC, Options
from rainbow_envs.core.game import engine_of
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import MAX_PLAYERS, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Seated
from rainbow_envs.support.errors import InputError

LEANING = 0.0015  # the chance to win that one of the expert's logits is worth
FARTHEST_LEANING = 0.5

_LAST_TICK = Options(pad_to=MAX_PLAYERS, history=1)
_NEXT_TICK, _LAST_PLAY, _RIVALS = 0, slice(1, 3), 3  # in a seat's memory, before the network's


@cache
def known_styles() -> tuple[Array, int, Array]:
    """Their habits, the expert's place among them, and what the judge takes each for."""
    stored = Network.load(shipped_file(SPEC, "habits"))
    [(chances, _)], names = stored.layers, stored.notes["styles"]
    habits = chances.reshape(SITUATIONS.size, TABLE_KINDS, len(names), CHOICES).swapaxes(0, 1)
    judged_as = np.where(np.isin(names, stored.notes["trained"]), TRAINED, GREEDY)
    return np.ascontiguousarray(habits), names.index("expert"), judged_as


class SearchingExpert(SearchingPolicy):
    """Leans towards a network's moves. It expects each rival to be of any known style."""

    wants_history, learns_habits = 0, False
    effort = 100, 250

    def __init__(
        self,
        spec: GameSpec,
        options: BaseOptions,
        budget: float,
        expert: Network | LogitsPolicy,
        judge: Network | None = None,
    ) -> None:
        super().__init__(budget)
        self._players = options.num_players
        self._judge = packed(value_network(judge, "bunny_bop_v1-champion", V1_FACTS))
        self._lean_on(expert)

    def _lean_on(self, expert: Network | LogitsPolicy) -> None:
        self._guide = NetworkPolicy(expert) if isinstance(expert, Network) else expert
        assert self._guide.label is not None
        self.label, self._shown = self._guide.label, self._guide.label.options
        self._network_at = _RIVALS + self._players * RIVAL.itemsize // 4
        self.memory_size = self._network_at + self._guide.scorer.memory_size
        if self._shown.history > self.wants_history:
            self.wants_history = self._shown.history

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        if "_guide" not in saved:  # as in earlier releases
            self._lean_on(vars(self).pop("_expert"))

    def _decisions(
        self, games: Sequence[Seated], masks: Array, memory: Array
    ) -> Iterator[Decision]:
        if any(game.options.num_players != self._players for game, _ in games):
            raise InputError(
                f"this policy was loaded for {self._players} players, and the table has another "
                "number; give load_policy the table's options"
            )
        roots = [engine_of(game).states for game, _ in games]
        states = np.concatenate(roots, dtype=roots[0].dtype)
        seats = np.array([seat for _, seat in games], np.int64)
        leanings = self._leanings(states, seats, masks, memory[:, self._network_at :])
        search = Search.using(*known_styles(), self._judge)
        last_moves = _last_moves(states, seats) if self.learns_habits else None
        for row, (root, seat) in enumerate(zip(roots, seats.tolist(), strict=True)):
            own, tick = memory[row], int(root["tick"][0])
            rivals = own[_RIVALS : self._network_at].view(RIVAL)
            if last_moves is not None:
                was_watching, own[_NEXT_TICK] = own[_NEXT_TICK] == tick, tick + 1
                search.watch(root, seat, np.where(was_watching, last_moves[row], -1), rivals)
            effort = leanings[row], self._simulations(root)
            think = partial(search.tally_moves, root, seat, rivals, *effort)
            if masks[row].sum() == 1 or has_blocked_too_long(root, own[_LAST_PLAY]):
                yield unthinking_move(masks[row]), partial(think, tick)
            else:
                tally = think(int(self._rng.integers(1 << 62)))
                yield int(tally.visits.argmax()), tally

    def _leanings(self, states: Array, seats: Array, masks: Array, memory: Array) -> Array:
        """The network's actions and the table's differ only in how many stacks they end with."""
        own_masks = np.zeros((len(masks), self.label.encoding.num_actions), masks.dtype)
        logits, shared = np.zeros(masks.shape, np.float32), min(masks.shape[1], own_masks.shape[1])
        own_masks[:, :shared] = masks[:, :shared]
        seen = _observations(states, seats, self._shown)
        logits[:, :shared] = self._guide.scorer(seen, own_masks, memory)[:, :shared]
        logits = np.where(masks, logits, -np.inf)
        behind = logits - logits.max(axis=1, keepdims=True)
        return np.asarray(np.maximum(LEANING * behind, -FARTHEST_LEANING))


class Champion(SearchingExpert):
    """Learns each rival's habits from the moves that it makes."""

    wants_history, learns_habits = 1, True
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


def _observations(states: Array, seats: Array, shown: BaseOptions) -> Array:
    """As a table with these options would give them."""
    states, blank = states.copy(), SPEC.blank_state(shown)
    for name in ("seats", "history", "memory", "patience"):
        states[name] = blank[name]
    if shown.history and not states["logs_moves"].all():
        raise InputError(
            f"it reads the last moves: give the option history={shown.history} to the table"
        )
    seen = np.empty((len(seats), SPEC.encoding(shown).observation.size), np.int8)
    SPEC.kernels.observe_seats(states, np.arange(len(seats)), seats, seen)
    return seen


def _last_moves(states: Array, seats: Array) -> Array:
    """Counted from each seat. They are -1 where the game has no record of them."""
    if not states["logs_moves"].all():
        return np.full((len(seats), MAX_PLAYERS), -1, np.int8)
    seen = SPEC.encoding(_LAST_TICK).decode(_observations(states, seats, _LAST_TICK))
    return np.asarray(seen["past_moves"][:, 0] - 1)
