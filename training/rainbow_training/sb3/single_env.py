"""One env of a VecEnv, with what SB3 can ask of a Gymnasium env under a `Monitor`."""

from typing import Any, Self

from gymnasium import spaces

from rainbow_envs.adapters.spaces import box_for
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.support.errors import InputError

_ONLY_TOGETHER = ("reset", "step", "seed", "close")


class OneEnv:
    """Whatever it lacks is looked up on the VecEnv, as on the env inside a wrapper."""

    spec = None

    def __init__(self, whole: Any, index: int) -> None:
        self._whole, self._index = whole, index

    def __getattr__(self, name: str) -> Any:
        if name in _ONLY_TOGETHER:
            raise AttributeError(f"the games run together: call {name} on the VecEnv itself")
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._whole, name)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(type(self), name) or hasattr(self, name)

    def set_wrapper_attr(self, name: str, value: Any) -> None:
        """Keep a value of the caller's own."""
        is_ours = hasattr(type(self), name) or hasattr(self._whole, name)
        if is_ours or hasattr(self.options, name):
            raise InputError(f"{name} is fixed once the games are made; make another env")
        setattr(self, name, value)

    @property
    def unwrapped(self) -> Self:
        return self

    @property
    def options(self) -> BaseOptions:
        options: BaseOptions = self._whole.batch.options
        return options

    @property
    def encoding(self) -> Encoding:
        encoding: Encoding = self._whole.batch.encoding
        return encoding

    @property
    def state_space(self) -> spaces.Box:
        return box_for(self.encoding.state)

    @property
    def game(self) -> BaseGame[Any, Any]:
        """A copy of the game being played."""
        game: BaseGame[Any, Any] = self._whole.batch.game(self._index // self._whole.per_game)
        return game

    def state(self) -> Array:
        return self.game.state()

    def action_masks(self) -> Array:
        mask: Array = self._whole.action_masks()[self._index]
        return mask

    def render(self) -> Any:
        return self._whole.renderer.render(self.game)

    def get_total_steps(self) -> int:
        return int(self._whole.episodes.steps)

    def get_episode_rewards(self) -> list[float]:
        return self._of_each_episode("r")

    def get_episode_lengths(self) -> list[int]:
        return [int(length) for length in self._of_each_episode("l")]

    def get_episode_times(self) -> list[float]:
        return self._of_each_episode("t")

    def _of_each_episode(self, key: str) -> list[float]:
        episodes = self._whole.episodes.last()
        return [float(value) for value in episodes[key][episodes["env"] == self._index]]
