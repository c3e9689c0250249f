"""One seat of any game as a Gymnasium environment, alone or vectorized."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rainbow_envs.adapters.rendering import render_metadata
from rainbow_envs.adapters.single_seat import SingleSeats
from rainbow_envs.adapters.spaces import MaskedDiscrete, MaskedMultiDiscrete, box_for
from rainbow_envs.core.game import BaseGame, checked_action
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import checked_seed
from rainbow_envs.support.checks import as_array, is_whole
from rainbow_envs.support.errors import ResetNeededError


class RainbowEnv(gymnasium.Env[Array, np.int64]):
    """The Gymnasium environment that `gymnasium.make` returns: one seat, among policies.

    The observation is a flat array. A reward covers everything up to the learner's next action.

    Attributes:
        metadata: Gymnasium's: the render modes and the frame rate.
        options: The game's options.
        encoding: The `Encoding`, which names the entries of the observations and the actions.
    """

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
        """Deal a new game, play up to the learner's turn, and return the observation and info."""
        self._seats.reset(seed, options)
        super().reset(seed=None if seed is None else checked_seed(seed))
        observation, *_, info = self._report()
        return observation, info

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Play the learner's action, and the other seats' up to its next turn.

        Returns:
            The observation, reward, termination, truncation and info. The info holds `action_mask`,
            `score`, `seat` and `illegal_move`.
        """
        self._seats.require_reset()
        _, terminated, truncated = self._seats.seats.learners.item(0)[:3]
        if terminated or truncated:
            raise ResetNeededError("the game is over: call reset()")
        action = checked_action(action, self.encoding.num_actions)
        if not self._seats.step_one(action):
            self._seats.step(np.array([action]))
        return self._report()

    def action_masks(self) -> Array:
        """The learner's action mask, under the name that MaskablePPO looks for."""
        self._seats.require_reset()
        return np.asarray(self._seats.seats.action_mask[0].copy())

    def state(self) -> Array:
        """The whole table, hidden cards included, for a centralized critic."""
        return self.game.state()

    def render(self) -> Any:
        """Draw the game as `render_mode` says: as text, as an RGB array, or in a window."""
        return self._seats.renderer.render(self.game)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._seats.renderer.close()

    def _report(self) -> tuple[Array, Any, Any, Any, dict[str, Any]]:
        if self._seats.renderer.is_live:
            self.render()
        seats = self._seats.seats
        reward, terminated, truncated, score, seat = seats.learners.item(0)[:5]
        info = _info(seats.action_mask[0].copy(), score, seat, self._seats.illegal.item(0))
        return seats.observation[0].copy(), reward, terminated, truncated, info


class RainbowVectorEnv(VectorEnv[Array, Array, Array]):
    """The vector environment that `gymnasium.make_vec` returns: `RainbowEnv` on one batch.

    The step after a game's end deals its next game, which is Gymnasium's `NEXT_STEP` mode.
    """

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
        self.action_space = MaskedMultiDiscrete(np.full(self.num_envs, self.encoding.num_actions))

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Deal new games, and return the observations and the infos.

        Args:
            seed: One seed, from which game `i` gets `seed + i`, or a list with one for each game.
            options: `{"reset_mask": mask}` gives only the marked games their next deal.
        """
        self._seats.reset(seed, options)
        super().reset(seed=int(seed) if is_whole(seed) else None)
        observations, *_, infos = self._report()
        return observations, infos

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Play each learner's action, and the other seats' up to its next turn.

        Args:
            actions: The number of an action for each game.
        """
        self._seats.step(as_array(actions))
        return self._report()

    def action_masks(self) -> Array:
        """The learners' action masks, with one row for each game."""
        self._seats.require_reset()
        return self._seats.seats.action_mask.copy()

    def state(self) -> Array:
        """Each game's whole table, hidden cards included, for a centralized critic."""
        return self._seats.batch.state()

    def render(self) -> tuple[Any, ...]:
        """A drawing of each game. The one window of `"human"` shows the first."""
        drawn = 1 if self._seats.renderer.is_live else self.num_envs
        games = map(self._seats.batch.game, range(drawn))
        return (*map(self._seats.renderer.render, games), *[None] * (self.num_envs - drawn))

    def close_extras(self, **kwargs: Any) -> None:
        """Close the window, if there is one. Gymnasium's `close` calls this.

        Args:
            **kwargs: They are ignored.
        """
        self._seats.renderer.close()

    def _report(self) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if self._seats.renderer.is_live:
            self.render()
        seats = self._seats.seats
        observations, masks, rewards, terminated, truncated, scores = seats.report()
        infos = _info(masks, scores, seats.seats, self._seats.illegal.copy())
        infos |= {f"_{name}": np.ones(self.num_envs, bool) for name in infos}
        return observations, rewards, terminated, truncated, infos


def _info(mask: Array, score: Any, seat: Any, was_illegal: Any) -> dict[str, Any]:
    return {"action_mask": mask, "score": score, "seat": seat, "illegal_move": was_illegal}
