"""Sums over each episode, such as its return, for the episodes that ended last."""

from collections.abc import Sequence

import numpy as np

from rainbow_envs.core.record import Array

RECENT_GAMES = 1000


class EpisodeSums:
    """It keeps the last `size` episodes, so its memory is flat however long the envs play."""

    def __init__(self, names: Sequence[str], num_envs: int, size: int = RECENT_GAMES) -> None:
        self.names, self.num_envs = list(names), num_envs
        self.steps = self.ended = 0  # each env's steps, and the episodes of all
        self._running = np.zeros((num_envs, len(names)))
        self._kept = np.zeros((size, len(names)))

    def restart(self) -> None:
        self._running[:] = 0

    def add(self, amounts: Array, dones: Array) -> Array:
        """Count a step's `amounts[env, name]`, and give the sums of the episodes that it ended."""
        self._running += amounts
        sums = self._running[envs := np.flatnonzero(dones)]
        self._running[envs] = 0
        self._kept[(self.ended + np.arange(len(envs))) % len(self._kept)] = sums
        self.steps, self.ended = self.steps + 1, self.ended + len(envs)
        return sums

    def last(self, episodes: int | None = None) -> dict[str, Array]:
        """By name, oldest first."""
        count = min(self.ended, len(self._kept), self.ended if episodes is None else episodes)
        rows = self._kept[np.arange(self.ended - count, self.ended) % len(self._kept)]
        return dict(zip(self.names, rows.T, strict=True))

    def means(self) -> dict[str, float]:
        """Empty until an episode has ended."""
        return {name: float(sums.mean()) for name, sums in self.last().items() if len(sums)}
