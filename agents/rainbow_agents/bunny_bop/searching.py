"""What the searching players of both versions share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

import numpy as np

from rainbow_agents.bunny_bop.tree import Tally
from rainbow_envs.bunny_bop.state import FLIP, START
from rainbow_envs.core.record import Array
from rainbow_envs.seating.assessment import Assessment
from rainbow_envs.seating.policy import Seated

LATE_CARDS = 7  # thinking pays most once a seat is down to this many
LONGEST_BLOCK = 30  # ticks

#: A move, with the search behind it or, if there was none, a function that would make it.
Decision = tuple[int, Tally | Callable[[], Tally]]


class SearchingPolicy(ABC):
    wants_games = True
    memory_size: int
    effort: ClassVar[tuple[int, int]]  # simulations a move at budget 1: early, and late

    def __init__(self, budget: float) -> None:
        self._budget = budget
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, games: Sequence[Seated], masks: Array, memory: Array | None = None) -> Array:
        return np.array([move for move, _ in self._decide(games, masks, memory)], np.int64)

    def assess(
        self, games: Sequence[Seated], masks: Array, memory: Array | None = None
    ) -> Assessment:
        """Where it moves without thinking, it searches only for the values."""
        actions, (visits, wins) = np.zeros(len(games), np.int64), np.zeros((2, *masks.shape))
        for row, (move, search) in enumerate(self._decide(games, masks, memory)):
            tally, actions[row] = search() if callable(search) else search, move
            visits[row], wins[row] = (each[: masks.shape[1]] for each in tally)
        values = np.divide(wins, visits, out=np.full_like(wins, np.nan), where=visits > 0)
        is_chosen = np.arange(masks.shape[1]) == actions[:, None]
        shares = visits / visits.sum(axis=1, keepdims=True)
        probabilities = np.where((visits.argmax(axis=1) == actions)[:, None], shares, is_chosen)
        return Assessment(actions, probabilities, values.clip(0, 1), visits)

    def _decide(
        self, games: Sequence[Seated], masks: Array, memory: Array | None
    ) -> Iterator[Decision]:
        memory = np.zeros((len(games), self.memory_size), np.float32) if memory is None else memory
        return self._decisions(games, masks, memory)

    @abstractmethod
    def _decisions(
        self, games: Sequence[Seated], masks: Array, memory: Array
    ) -> Iterator[Decision]: ...

    def _simulations(self, root: Array) -> int:
        is_late = root["total"][0, : root["num_players"][0]].min() <= LATE_CARDS
        return max(round(self.effort[int(is_late)] * self._budget), 1)


def has_blocked_too_long(root: Array, last_play: Array) -> bool:
    """At a table with no patience, it would freeze the game until `max_cycles`, and win nothing.

    `last_play` remembers the cards in play, and the tick at which that last changed.
    """
    tick, cards = root["tick"][0], root["total"].sum()
    if cards != last_play[0]:
        last_play[:] = cards, tick
    return bool(tick - last_play[1] > LONGEST_BLOCK)


def unthinking_move(mask: Array) -> int:
    return int(next(iter(START + mask[START:].nonzero()[0]), FLIP))
