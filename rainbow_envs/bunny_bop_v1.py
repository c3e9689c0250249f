"""Rainbow Bunny Bop with patience: nobody can freeze the table by holding a card back."""

from dataclasses import dataclass, replace
from typing import ClassVar

from rainbow_envs.adapters.constructors import Constructors
from rainbow_envs.bunny_bop import game, options
from rainbow_envs.bunny_bop.view import View

__all__ = ["Game", "Options", "View", "env", "parallel_env", "raw_env"]


@dataclass(frozen=True, kw_only=True)
class Options(options.Options):
    """The options of `bunny_bop_v0`, with other defaults for `patience` and `max_cycles`."""

    game_id: ClassVar[str] = "bunny_bop_v1"
    max_cycles: int = 100_000
    patience: int | None = 10


class Game(game.Game):
    """One game of Rainbow Bunny Bop, in which `patience` limits how long a card can be held."""

    game_id = Options.game_id


SPEC = replace(game.SPEC, version=1, options_type=Options, game_type=Game)

_constructors = Constructors(SPEC)
env, raw_env, parallel_env = _constructors.env, _constructors.raw_env, _constructors.parallel_env
