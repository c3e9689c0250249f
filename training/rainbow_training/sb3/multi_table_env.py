"""Tables of several sizes, or under several options, as one VecEnv."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import checked_seed, derive_seed
from rainbow_training.sb3.vec_env import RainbowVecEnv


class JoinedVecEnv(VecEnv):
    """Its envs are those of its parts, in order. The parts' arrays are laid out alike."""

    def __init__(self, parts: Sequence[RainbowVecEnv]) -> None:
        self.parts = list(parts)
        self._envs = [(part, index) for part in parts for index in range(part.num_envs)]
        super().__init__(len(self._envs), parts[0].observation_space, parts[0].action_space)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        root = checked_seed(seed)
        seeds = (part.seed(derive_seed("table", root, n)) for n, part in enumerate(self.parts))
        return list(chain.from_iterable(seeds))

    def reset(self) -> Array:
        return np.concatenate([part.reset() for part in self.parts])

    def step_async(self, actions: Array) -> None:
        ends = np.cumsum([part.num_envs for part in self.parts])
        for part, own in zip(self.parts, np.split(actions, ends[:-1]), strict=True):
            part.step_async(own)

    def step_wait(self) -> VecEnvStepReturn:
        *arrays, infos = zip(*(part.step_wait() for part in self.parts), strict=True)
        observations, rewards, dones = map(np.concatenate, arrays)
        return observations, rewards, dones, list(chain.from_iterable(infos))

    def _each(self, indices: VecEnvIndices) -> list[tuple[RainbowVecEnv, int | None]]:
        if indices is None:
            return [(part, None) for part in self.parts]
        return [self._envs[index] for index in self._get_indices(indices)]

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return [
            answer
            for part, own in self._each(indices)
            for answer in part.env_method(method_name, *args, indices=own, **kwargs)
        ]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [each for part, own in self._each(indices) for each in part.get_attr(attr_name, own)]

    def has_attr(self, attr_name: str) -> bool:
        return self.parts[0].has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for part, own in self._each(indices):
            part.set_attr(attr_name, value, own)

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        parts = self._each(indices)
        return [each for part, own in parts for each in part.env_is_wrapped(wrapper_class, own)]

    def close(self) -> None:
        for part in self.parts:
            part.close()


def parts_of(env: VecEnv | None) -> list[RainbowVecEnv]:
    """Our own envs that `env` is made of. There are none in a wrapper, or in another's env."""
    if isinstance(env, JoinedVecEnv):
        return env.parts
    return [env] if isinstance(env, RainbowVecEnv) else []
