"""The record of a VecEnv's episodes, which SB3's `Monitor` keeps for one env."""

import time
from collections import deque

import numpy as np

from rainbow_envs.core.record import Array

RECENT_GAMES = 1000

Episode = dict[str, float]  # Monitor's keys: the return `r`, the length `l` and the time `t`


class Episodes:
    def __init__(self, num_envs: int) -> None:
        self.steps = 0  # of each env
        self.recent_scores: deque[int] = deque(maxlen=RECENT_GAMES)
        self.ended: dict[int, list[Episode]] = {}  # by env
        self._began = time.time()
        self._returns = np.zeros(num_envs)
        self._lengths = np.zeros(num_envs, np.int64)

    def restart(self) -> None:
        self._returns[:] = self._lengths[:] = 0

    def add(self, rewards: Array) -> None:
        self.steps += 1
        self._returns += rewards
        self._lengths += 1

    def end(self, env: int, score: int) -> None:
        seconds = round(time.time() - self._began, 6)
        episode = {"r": float(self._returns[env]), "l": int(self._lengths[env]), "t": seconds}
        self._returns[env] = self._lengths[env] = 0
        self.ended.setdefault(env, []).append(episode)
        self.recent_scores.append(score)
