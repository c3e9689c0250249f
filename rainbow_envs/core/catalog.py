"""The list of games. Looking one up imports that game alone."""

import copyreg
import importlib

from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import normalized, shown, suggestion
from rainbow_envs.support.errors import InputError

GAME_IDS = ("celestial_rainbows_v0", "bunny_bop_v0", "bunny_bop_v1")


def find_game(name: object) -> GameSpec:
    """The game called `bunny_bop_v0`, or `Bunny-Bop`: a name without a version means `_v0`."""
    for game_id in GAME_IDS:
        if isinstance(name, str) and game_id in (normalized(name), normalized(name) + "_v0"):
            spec: GameSpec = importlib.import_module(f"rainbow_envs.{game_id}").SPEC
            return spec
    names = [game_id.removesuffix("_v0").replace("_", "-") for game_id in GAME_IDS]
    raise InputError(f"there is no game {shown(name)}; {suggestion(name, names)}")


def newest_version(spec: GameSpec) -> GameSpec:
    return find_game([each for each in GAME_IDS if each.startswith(f"{spec.name}_v")][-1])


copyreg.pickle(GameSpec, lambda spec: (find_game, (spec.id,)))
