"""`expert@N` and the `champion` of `bunny_bop_v1`: the expert's moves, checked by a search."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from rainbow_agents.bunny_bop.v0.rivals import GREEDY, TRAINED
from rainbow_agents.bunny_bop.v1.habits import RIVAL, TABLE_KINDS
from rainbow_agents.bunny_bop.v1.search import Search
from rainbow_agents.bunny_bop.v1.situations import CHOICES, SITUATIONS
from rainbow_agents.bunny_bop.v1.win_chances import FACTS
from rainbow_agents.networks.compiled import packed
from rainbow_agents.networks.weights import Network, shipped_file, value_network
from rainbow_envs.bunny_bop.state import FLIP, START
from rainbow_envs.bunny_bop_v1 import SPEC, Options
from rainbow_envs.core.game import engine_of
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import MAX_PLAYERS, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Seated
from rainbow_envs.support.errors import InputError

EARLY_SIMULATIONS, LATE_SIMULATIONS = 100, 250  # a move, at budget 1
LATE_CARDS = 7  # thinking pays most once a seat is down to this many
LEANING = 0.0015  # the chance to win that one of the expert's logits is worth
FARTHEST_LEANING = 0.5
LONGEST_BLOCK = 30  # ticks

#: The expert's observation, followed by the last tick.
_SHOWN = Options(pad_to=MAX_PLAYERS, history=1)
_NEXT_TICK, _CARDS, _LAST_PLAY, _RIVALS = range(4)  # in a seat's memory


@cache
def known_styles() -> tuple[Array, int, Array]:
    """Their habits, the expert's place among them, and what the judge takes each for."""
    stored = Network.load(shipped_file(SPEC, "habits"))
    [(chances, _)], names = stored.layers, stored.notes["styles"]
    habits = chances.reshape(SITUATIONS.size, TABLE_KINDS, len(names), CHOICES).swapaxes(0, 1)
    judged_as = np.where(np.isin(names, stored.notes["trained"]), TRAINED, GREEDY)
    return np.ascontiguousarray(habits), names.index("expert"), judged_as


class SearchingExpert:
    """Expects each rival to be of any known style, and learns nothing about it."""

    wants_games = True
    wants_history = 0

    def __init__(
        self,
        spec: GameSpec,
        options: BaseOptions,
        budget: float,
        expert: Network,
        judge: Network | None = None,
    ) -> None:
        self._players, self._budget, self._expert = options.num_players, budget, expert
        self._judge = packed(value_network(judge, "bunny_bop_v1-champion", FACTS))
        self.memory_size = _RIVALS + options.num_players * RIVAL.itemsize // 4
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, games: Sequence[Seated], masks: Array, memory: Array | None = None) -> Array:
        memory = np.zeros((len(games), self.memory_size), np.float32) if memory is None else memory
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
        search, moves = Search.using(*known_styles(), self._judge), np.empty(len(games), np.int64)
        for row, (root, (_, seat)) in enumerate(zip(roots, games, strict=True)):
            own, tick = memory[row], int(root["tick"][0])
            rivals = own[_RIVALS:].view(RIVAL)
            if self.wants_history:
                was_watching, own[_NEXT_TICK] = own[_NEXT_TICK] == tick, tick + 1
                search.watch(root, int(seat), np.where(was_watching, last_moves[row], -1), rivals)
            if masks[row].sum() == 1 or _has_blocked_too_long(root, own):
                plays = masks[row, START:].nonzero()[0]
                moves[row] = START + plays[0] if len(plays) else FLIP
            else:
                effort = self._simulations(root), int(self._rng.integers(1 << 62))
                moves[row] = search.visits(root, int(seat), rivals, leanings[row], *effort).argmax()
        return moves

    def _simulations(self, root: Array) -> int:
        is_late = root["total"][0, : root["num_players"][0]].min() <= LATE_CARDS
        return max(round((LATE_SIMULATIONS if is_late else EARLY_SIMULATIONS) * self._budget), 1)


class Champion(SearchingExpert):
    """Learns each rival's habits from the moves that it makes."""

    wants_history = 1
    layout = FACTS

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


def _has_blocked_too_long(root: Array, memory: Array) -> bool:
    """At a table with no patience, it would freeze the game until `max_cycles`, and win nothing."""
    tick = root["tick"][0]
    if (cards := root["total"].sum()) != memory[_CARDS]:
        memory[_CARDS], memory[_LAST_PLAY] = cards, tick
    return bool(tick - memory[_LAST_PLAY] > LONGEST_BLOCK)
