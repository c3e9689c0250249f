"""Celestial Rainbows: a cooperative card game with hidden cards, played in turns."""

from rainbow_envs.adapters.constructors import Constructors
from rainbow_envs.celestial_rainbows.game import SPEC, Game
from rainbow_envs.celestial_rainbows.notation import Move
from rainbow_envs.celestial_rainbows.options import Options
from rainbow_envs.celestial_rainbows.replacing import replace_power
from rainbow_envs.celestial_rainbows.view import View

__all__ = ["Game", "Move", "Options", "View", "env", "parallel_env", "raw_env", "replace_power"]

_constructors = Constructors(SPEC)
env, raw_env, parallel_env = _constructors.env, _constructors.raw_env, _constructors.parallel_env
