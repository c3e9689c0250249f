"""What the searching players of both versions share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from rainbow_envs.bunny_bop.state import FLIP, START
from rainbow_envs.core.record import Array
from rainbow_envs.seating.policy import Seated

LATE_CARDS = 7  # thinking pays most once a seat is down to this many
LONGEST_BLOCK = 30  # ticks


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
        memory = np.zeros((len(games), self.memory_size), np.float32) if memory is None else memory
        return np.array(self._moves(games, masks, memory), np.int64)

    @abstractmethod
    def _moves(self, games: Sequence[Seated], masks: Array, memory: Array) -> list[int]: ...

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
