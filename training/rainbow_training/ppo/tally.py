"""Sums over each game, such as its return, for the games that ended last."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from rainbow_envs.core.record import Array
from rainbow_training.sb3.episodes import RECENT_GAMES


class Tally:
    def __init__(self) -> None:
        self._names: list[str] = []
        self._running: Array = np.zeros(0)
        self._recent = np.zeros((0, 0))

    def add(self, amounts: Mapping[str, Tensor], dones: Tensor, is_new: bool) -> int:
        """Count a rollout, and return how many games ended. `is_new` follows a reset."""
        steps = torch.stack([each.float() for each in amounts.values()], -1).cpu().numpy()
        if list(amounts) != self._names:
            self._names, self._recent, is_new = list(amounts), np.zeros((0, len(amounts))), True
        if is_new:
            self._running = np.zeros(steps.shape[1:], np.float32)
        ended = []
        for step, done in zip(steps, dones.cpu().numpy(), strict=True):
            self._running += step
            ended.append(self._running[rows := np.flatnonzero(done)])
            self._running[rows] = 0
        self._recent = np.concatenate([self._recent, *ended])[-RECENT_GAMES:]
        return sum(map(len, ended))

    def last(self, games: int) -> list[dict[str, float]]:
        rows = self._recent[max(0, len(self._recent) - games) :].tolist()
        return [dict(zip(self._names, row, strict=True)) for row in rows]

    def means(self) -> dict[str, float]:
        """Empty until a game has ended."""
        if not len(self._recent):
            return {}
        return dict(zip(self._names, self._recent.mean(0).tolist(), strict=True))
