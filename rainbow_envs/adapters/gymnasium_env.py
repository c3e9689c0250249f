"""One seat of any game as a Gymnasium environment, alone or vectorized."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rainbow_envs.adapters.rendering import render_metadata
from rainbow_envs.adapters.single_seat import SingleSeats
from rainbow_envs.adapters.spaces import MaskedDiscrete, box_for
from rainbow_envs.core.game import BaseGame, checked_action
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import checked_seed
from rainbow_envs.support.checks import as_array, is_whole
from rainbow_envs.support.errors import ResetNeededError


class RainbowEnv(gymnasium.Env[Array, np.int64]):
    """`partners` or `opponents` is a policy, its name, or a list to draw each seat from."""

    metadata = render_metadata()

    def __init__(self, game: str, **settings: Any) -> None:
        self._seats = SingleSeats(game, 1, **settings)
        self.metadata = render_metadata()
        self.options = self._seats.batch.options
        self.encoding = self._seats.batch.encoding
        self.render_mode = self._seats.renderer.mode
        self.observation_space = box_for(self.encoding.observation)
        self.action_space = MaskedDiscrete(self.encoding.num_actions)
        self.state_space = box_for(self.encoding.state)

    @property
    def game(self) -> BaseGame[Any, Any]:
        """A copy of the game being played."""
        return self._seats.batch.game(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        self._seats.reset(seed, options)
        super().reset(seed=None if seed is None else checked_seed(seed))
        return self._report()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._seats.ended[0]:
            raise ResetNeededError("the game is over: call reset()")
        self._seats.step(np.array([checked_action(action, self.encoding.num_actions)]))
        last = self._seats.last
        observation, info = self._report()
        ending = bool(last.terminated[0]), bool(last.truncated[0])
        return observation, float(last.reward[0]), *ending, info

    def action_masks(self) -> Array:
        return np.asarray(self._seats.last.action_mask[0].copy())

    def state(self) -> Array:
        return self.game.state()

    def render(self) -> Any:
        return self._seats.renderer.render(self.game)

    def close(self) -> None:
        self._seats.renderer.close()

    def _report(self) -> tuple[Array, dict[str, Any]]:
        if self._seats.renderer.is_live:
            self.render()
        rows = self._seats.info().items()
        info = {name: array[0] if array.ndim > 1 else array.item() for name, array in rows}
        return self._seats.last.observation[0].copy(), info


class RainbowVectorEnv(VectorEnv[Array, Array, Array]):
    """Many of `RainbowEnv` on one batch. The step after a game's end deals its next game."""

    def __init__(self, game: str, num_envs: int = 1, **settings: Any) -> None:
        self._seats = SingleSeats(game, num_envs, **settings)
        self.metadata = render_metadata() | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = self._seats.batch.num_envs
        self.options = self._seats.batch.options
        self.encoding = self._seats.batch.encoding
        self.render_mode = self._seats.renderer.mode
        self.single_observation_space = box_for(self.encoding.observation)
        self.single_action_space = MaskedDiscrete(self.encoding.num_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        self._seats.reset(seed, options)
        super().reset(seed=int(seed) if is_whole(seed) else None)
        return self._seats.last.observation.copy(), self._report()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self._seats.step(as_array(actions))
        last = self._seats.last
        ending = last.terminated.copy(), last.truncated.copy()
        return last.observation.copy(), last.reward.copy(), *ending, self._report()

    def action_masks(self) -> Array:
        return self._seats.last.action_mask.copy()

    def state(self) -> Array:
        return self._seats.batch.state()

    def render(self) -> tuple[Any, ...]:
        """A drawing of each game. The one window of `"human"` shows the first."""
        drawn = 1 if self._seats.renderer.is_live else self.num_envs
        games = map(self._seats.batch.game, range(drawn))
        return (*map(self._seats.renderer.render, games), *[None] * (self.num_envs - drawn))

    def close_extras(self, **kwargs: Any) -> None:
        self._seats.renderer.close()

    def _report(self) -> dict[str, Any]:
        if self._seats.renderer.is_live:
            self.render()
        info = self._seats.info()
        return info | {f"_{name}": np.ones(self.num_envs, bool) for name in info}
