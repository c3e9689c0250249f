"""Frame stacking that keeps the action mask. SuperSuit's refuses observations that have one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import shown, whole_number
from rainbow_envs.support.errors import InputError

MAX_FRAMES = 1024

Observation = dict[str, Array]


def stack_frames(env: Any, frames: int = 4) -> Any:
    """Make `"observation"` an agent's last `frames` observations, end to end and oldest first.

    Zeros stand for the frames before the deal. A Parallel environment adds a frame for everyone
    at each step, and an AEC environment adds one for an agent each time that it is to act.
    """
    frames = whole_number(frames, "frames", 1, MAX_FRAMES)
    if not isinstance(env, AECEnv | ParallelEnv):
        raise InputError(
            f"stack_frames takes a PettingZoo environment, not {shown(env)}; "
            "for a Gymnasium one, use gymnasium.wrappers.FrameStackObservation"
        )
    return (_StackedAEC if isinstance(env, AECEnv) else _StackedParallel)(env, frames)


class _Stacking:
    """What both wrappers share. It goes before a PettingZoo wrapper among the bases."""

    def __init__(self, env: Any, frames: int) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self.observation_spaces = {}
        for agent in env.possible_agents:
            space = env.observation_space(agent)
            frame = space["observation"]
            stack = spaces.Box(0, np.tile(frame.high, frames), dtype=frame.dtype)
            self.observation_spaces[agent] = spaces.Dict({**space, "observation": stack})
        self._clear()

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def _clear(self) -> None:
        self._stacks = {
            agent: np.zeros(space["observation"].shape or (), space["observation"].dtype)
            for agent, space in self.observation_spaces.items()
        }

    def _ending_with(self, agent: str, seen: Observation) -> Observation:
        frame = seen["observation"]
        return seen | {"observation": np.concatenate([self._stacks[agent][len(frame) :], frame])}

    def _keep(self, agent: str, stacked: Observation) -> Observation:
        self._stacks[agent] = stacked["observation"].copy()
        return stacked


class _StackedAEC(_Stacking, BaseWrapper):  # type: ignore[misc]
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.env.reset(seed=seed, options=options)
        self._clear()

    def observe(self, agent: str) -> Observation:
        return self._ending_with(agent, self.env.observe(agent))

    def step(self, action: Any) -> None:
        agent = self.env.agent_selection
        acted_on = self.observe(agent)
        self.env.step(action)
        self._keep(agent, acted_on)  # only now, so that a refused action changes nothing


class _StackedParallel(_Stacking, BaseParallelWrapper):  # type: ignore[misc]
    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, ...]:
        seen, infos = self.env.reset(seed=seed, options=options)
        self._clear()
        return self._stacked(seen), infos

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, ...]:
        seen, *rest = self.env.step(actions)
        return self._stacked(seen), *rest

    def _stacked(self, seen: dict[str, Observation]) -> dict[str, Observation]:
        return {agent: self._keep(agent, self._ending_with(agent, seen[agent])) for agent in seen}
