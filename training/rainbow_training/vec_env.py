"""Stable-Baselines3 vector environments, directly over a batch.

SB3 keeps observations and `dones` across a step and edits rewards in place, so every array that
leaves here is new.
"""

from abc import abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from rainbow_envs.adapters.spaces import box_for
from rainbow_envs.core.batch import Batch
from rainbow_envs.core.record import Array
from rainbow_envs.seating.policy import Policy, resolve_pool
from rainbow_envs.seating.seat_batch import SeatBatch, SeatStep
from rainbow_envs.support.errors import IllegalMoveError, InputError, ResetNeededError

RECENT_GAMES = 1000


def nearest_legal(actions: Array, masks: Array) -> Array:
    """Each action if it is legal, or else the next legal one, wrapping round."""
    distances = (np.arange(masks.shape[1]) - actions[:, None]) % masks.shape[1]
    return np.asarray(np.where(masks, distances, masks.shape[1]).argmin(axis=1))


class RainbowVecEnv(VecEnv):
    """Each of SB3's envs is one trajectory. A subclass says whose."""

    render_mode = None

    def __init__(self, batch: Batch, trajectories: int, masked: bool) -> None:
        self.batch = batch
        self.recent_scores: deque[int] = deque(maxlen=RECENT_GAMES)
        self._masked = masked
        self._masks: Array | None = None
        self._returns = np.zeros(trajectories)
        self._lengths = np.zeros(trajectories, np.int64)
        actions = gymnasium.spaces.Discrete(batch.encoding.num_actions)
        super().__init__(trajectories, box_for(batch.encoding.observation), actions)

    @abstractmethod
    def _deal(self, seed: int | None, positions: list[Any] | None) -> tuple[Array, Array]:
        """Start every game, and return the observations and masks."""

    @abstractmethod
    def _play(self, actions: Array) -> tuple[SeatStep, Array]:
        """The step, with ended games dealt anew, and those games' final observations."""

    def reset(self) -> Array:
        position = self._options[0].get("position")
        positions = None if position is None else [position]
        observations, self._masks = self._deal(self._seeds[0], positions)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = np.asarray(actions)

    def step_wait(self) -> VecEnvStepReturn:
        actions, masks = self._actions, self.action_masks()
        is_shaped = actions.dtype.kind in "iu" and actions.shape == (self.num_envs,)
        if not is_shaped or actions.min() < 0 or actions.max() >= masks.shape[1]:
            wanted = f"{self.num_envs} whole numbers from 0 to {masks.shape[1] - 1}"
            raise IllegalMoveError(f"actions must be {wanted}")
        step, finals = self._play(actions if self._masked else nearest_legal(actions, masks))
        self._masks = step.action_mask
        self._returns += step.reward
        self._lengths += 1
        dones = step.terminated | step.truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(dones).tolist():
            infos[index] = {
                "terminal_observation": finals[index].copy(),
                "TimeLimit.truncated": bool(step.truncated[index]),
                "episode": {"r": float(self._returns[index]), "l": int(self._lengths[index])},
                "score": int(step.score[index]),
            }
            self.recent_scores.append(infos[index]["score"])
        self._returns[dones] = self._lengths[dones] = 0
        return step.observation, step.reward, dones, infos

    def action_masks(self) -> Array:
        if self._masks is None:
            raise ResetNeededError("call reset() before using the environment")
        return self._masks.astype(bool)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"the envs have no method {method_name!r}, only action_masks")
        masks = self.action_masks()
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise InputError(f"the games are compiled together, and {attr_name} cannot be set on them")

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        pass


class SelfPlayVecEnv(RainbowVecEnv):
    """The learner plays every seat.

    Partners share one trajectory, since they share every reward. Rivals have one each, or the
    learner would be paid for its rivals' wins.
    """

    def __init__(self, batch: Batch, masked: bool = True) -> None:
        self._actors = batch.spec.num_actors(batch.options)
        super().__init__(batch, batch.num_envs * self._actors, masked)

    def _rows(self, array: Array) -> Array:
        return array.reshape(self.num_envs, -1)

    def _deal(self, seed: int | None, positions: list[Any] | None) -> tuple[Array, Array]:
        step = self.batch.reset(None if positions else seed, positions=positions)
        return self._rows(step.observation), self._rows(step.action_mask)

    def _play(self, actions: Array) -> tuple[SeatStep, Array]:
        step = self.batch.step(actions.reshape(self.batch.action_shape))
        return SeatStep(
            self._rows(step.observation),
            self._rows(step.action_mask),
            step.reward.ravel(),
            step.terminated.repeat(self._actors),
            step.truncated.repeat(self._actors),
            step.score.ravel(),
        ), self._rows(step.final_observation)


class SeatVecEnv(RainbowVecEnv):
    """The learner plays one seat of each game, and is paid what arrives on the others' turns."""

    def __init__(self, batch: Batch, pool: Sequence[Policy], masked: bool = True) -> None:
        self.seats = SeatBatch(batch, pool)
        super().__init__(batch, batch.num_envs, masked)

    def _deal(self, seed: int | None, positions: list[Any] | None) -> tuple[Array, Array]:
        step = self.seats.reset(seed, positions)
        return step.observation, step.action_mask

    def _play(self, actions: Array) -> tuple[SeatStep, Array]:
        step = self.seats.step(actions)
        finals, ended = step.observation, step.terminated | step.truncated
        if ended.any():
            fresh = self.seats.restart(ended)
            step = step._replace(observation=fresh.observation, action_mask=fresh.action_mask)
        return step, finals


def make_vec_env(
    game: str,
    num_envs: int = 512,
    *,
    others: Any = None,
    masked: bool = True,
    seed: int | None = None,
    **options: Any,
) -> RainbowVecEnv:
    """`num_envs` games for SB3: self-play, or one seat among `others`.

    `others` is a policy, a name, or a list from which each seat of each game is drawn.
    `masked=False` is for algorithms that know no masks: an illegal action is replaced by the next
    legal one, so none is ever played.
    """
    batch = Batch(game, num_envs, seed=seed, auto_reset=others is None, **options)
    if others is None:
        return SelfPlayVecEnv(batch, masked)
    return SeatVecEnv(batch, resolve_pool(others, batch.spec, batch.options), masked)
