"""The three functions that PettingZoo expects of each game's module."""

from typing import Any

from rainbow_envs.adapters.aec import RainbowAECEnv
from rainbow_envs.adapters.parallel import RainbowParallelEnv
from rainbow_envs.core.spec import GameSpec


class Constructors:
    """Each takes the game's options, and `render_mode`, `render_seat` and `on_illegal`."""

    def __init__(self, spec: GameSpec) -> None:
        self._spec = spec

    def env(self, num_players: int = 4, **settings: Any) -> RainbowAECEnv:
        """Make a `RainbowAECEnv`, which warns of an illegal action and goes on."""
        return RainbowAECEnv(self._spec, num_players=num_players, **settings)

    def raw_env(self, num_players: int = 4, **settings: Any) -> RainbowAECEnv:
        """Make a `RainbowAECEnv` that raises `IllegalMoveError` on an illegal action."""
        return self.env(num_players, **{"on_illegal": "raise", **settings})

    def parallel_env(self, num_players: int = 4, **settings: Any) -> RainbowParallelEnv:
        """Make a `RainbowParallelEnv`, which warns of an illegal action and goes on."""
        return RainbowParallelEnv(self._spec, num_players=num_players, **settings)
