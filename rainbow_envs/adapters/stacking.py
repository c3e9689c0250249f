"""Frame stacking that keeps the action mask. SuperSuit's refuses observations that have one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from rainbow_envs.adapters.multi_agent import current_game
from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import shown, whole_number
from rainbow_envs.support.errors import InputError

MAX_FRAMES = 1024

Observation = dict[str, Array] | Array  # a bare array, if a wrapper has taken the mask away


def stack_frames(env: Any, frames: int = 4) -> Any:
    """Wrap an environment so that an observation holds an agent's last frames, oldest first.

    The action mask is kept, and zeros stand for the frames before the deal. A Parallel environment
    adds a frame for everyone at each step, and an AEC environment adds one for an agent each time
    that it is to act.

    Args:
        env: A PettingZoo environment.
        frames: How many observations are laid end to end.
    """
    frames = whole_number(frames, "frames", 1, MAX_FRAMES)
    if not isinstance(env, AECEnv | ParallelEnv):
        raise InputError(
            f"stack_frames takes a PettingZoo environment, not {shown(env)}; "
            "for a Gymnasium one, use gymnasium.wrappers.FrameStackObservation"
        )
    return (_StackedAEC if isinstance(env, AECEnv) else _StackedParallel)(env, frames)


def _frame_of(seen: Any) -> Any:
    """The part that is stacked, of an observation or of its space."""
    return seen.get("observation") if isinstance(seen, Mapping) else seen


def _stacked_space(space: spaces.Space[Any], frames: int) -> spaces.Space[Any]:
    frame = _frame_of(space)
    if not isinstance(frame, spaces.Box) or not frame.shape:
        raise InputError(
            f'stack_frames stacks an array, alone or under the key "observation", not {space}'
        )
    low, high = np.minimum(frame.low, 0), np.maximum(frame.high, 0)  # the padding is zeros
    stack = spaces.Box(
        np.concatenate([low] * frames), np.concatenate([high] * frames), dtype=low.dtype.type
    )
    return spaces.Dict({**space, "observation": stack}) if isinstance(space, spaces.Dict) else stack


class _Stacking:
    """What both wrappers share. It goes before a PettingZoo wrapper among the bases."""

    env: Any

    def __init__(self, env: Any, frames: int) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self.observation_spaces = {
            agent: _stacked_space(env.observation_space(agent), frames)
            for agent in env.possible_agents
        }
        self._clear()

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def _clear(self) -> None:
        self._stacks = {
            agent: np.zeros_like(_frame_of(space).low)
            for agent, space in self.observation_spaces.items()
        }

    def _clear_unless_playing(self, game: object) -> None:
        """A wrapper beneath may deal the next game inside a step, as `MultiEpisodeEnv` does."""
        if current_game(self.env) is not game:
            self._clear()

    def _ending_with(self, agent: str, seen: Observation) -> Observation:
        frame = _frame_of(seen)
        stack = np.concatenate([self._stacks[agent][len(frame) :], frame])
        return seen | {"observation": stack} if isinstance(seen, dict) else stack

    def _keep(self, agent: str, stacked: Observation) -> Observation:
        self._stacks[agent] = _frame_of(stacked).copy()
        return stacked


class _StackedAEC(_Stacking, BaseWrapper):  # type: ignore[misc]
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.env.reset(seed=seed, options=options)
        self._clear()

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        return self.env.agent_iter(max_iter)

    def observe(self, agent: str) -> Observation:
        return self._ending_with(agent, self.env.observe(agent))

    def step(self, action: Any) -> None:
        if not self.env.agents:
            self.env.step(action)  # it knows best how to object
            return
        agent, game = self.env.agent_selection, current_game(self.env)
        acted_on = self.observe(agent)
        self.env.step(action)
        self._keep(agent, acted_on)  # only now, so that a refused action changes nothing
        self._clear_unless_playing(game)


class _StackedParallel(_Stacking, BaseParallelWrapper):  # type: ignore[misc]
    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, ...]:
        seen, infos = self.env.reset(seed=seed, options=options)
        self._clear()
        return self._stacked(seen), infos

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, ...]:
        game = current_game(self.env)
        seen, *rest = self.env.step(actions)
        self._clear_unless_playing(game)
        return self._stacked(seen), *rest

    def _stacked(self, seen: dict[str, Observation]) -> dict[str, Observation]:
        return {agent: self._keep(agent, self._ending_with(agent, seen[agent])) for agent in seen}
