"""Rainbow Bunny Bop: a race to shed cards, in which everyone moves at once."""

from rainbow_envs.adapters.constructors import Constructors
from rainbow_envs.bunny_bop.game import SPEC, Game
from rainbow_envs.bunny_bop.options import Options
from rainbow_envs.bunny_bop.view import View

__all__ = ["Game", "Options", "View", "env", "parallel_env", "raw_env"]

_constructors = Constructors(SPEC)
env, raw_env, parallel_env = _constructors.env, _constructors.raw_env, _constructors.parallel_env
