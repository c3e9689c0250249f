"""Asking a teacher how likely it would be to take each action in the pupil's place."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from rainbow_envs.core.rng import derive_seed
from rainbow_envs.seating.policy import Policy, SeatedPolicy
from rainbow_training.ppo.rollout import Rollout
from rainbow_training.sb3.vec_env import RainbowVecEnv


class Teacher:
    """It follows a share of the games of each env from deal to end, so that it can remember."""

    def __init__(
        self, envs: Sequence[RainbowVecEnv], policies: Sequence[Policy], share: float, seed: int
    ) -> None:
        self._envs, self._share = envs, share
        self._seated = [SeatedPolicy(p, env.batch) for env, p in zip(envs, policies, strict=True)]
        for index, seated in enumerate(self._seated):
            seated.seed(derive_seed("teacher", seed, index))

    def advise(self, rollout: Rollout, step: int) -> None:
        """Fill in `rollout.taught`, once the pupil has chosen and before the games move on."""
        first = 0
        for env, seated in zip(self._envs, self._seated, strict=True):
            count = env.per_game * math.ceil(self._share * env.batch.num_envs)
            rows, games = slice(first, first + count), np.arange(count) // env.per_game
            given = rollout.seats, rollout.observations, rollout.action_masks
            seats, seen, masks, starts, chosen = (
                tensor[step, rows].cpu().numpy().copy()
                for tensor in (*given, rollout.episode_starts, rollout.actions)
            )
            seated.memory[games[starts]] = 0
            advice = seated.assess(env.batch, games, seats, seen, masks)
            if not env.batch.spec.simultaneous:
                # A search remembers how it would finish a move that the pupil has not begun.
                differs = advice.actions != chosen
                seated.drop_plans(games[differs], seats[differs])
            rollout.taught[step, rows] = torch.from_numpy(advice.probabilities)
            first += env.num_envs
