"""The keys that every game's positions share."""

from collections.abc import Collection
from typing import Any

from rainbow_envs.core.arrays import State
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.errors import InputError
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.reading import format_version, table, whole_number
from rainbow_envs.core.rng import MAX_SEED, mix

POSITION_VERSION = 1


def read_keys(
    position: object, game_id: str, required: Collection[str], optional: Collection[str]
) -> dict[str, Any]:
    """Check that this is a position of `game_id` with these keys, besides the shared ones."""
    if isinstance(position, dict) and "game" in position:
        _check_game(position["game"], game_id)  # first: it explains every other mismatch
    shared = ["version", "options", "seed", "rng"]
    keys = table(position, "the position", ["game", *required], [*shared, *optional])
    _check_game(keys["game"], game_id)
    format_version(keys.get("version", 1), "the position", POSITION_VERSION)
    return keys


def _check_game(name: object, game_id: str) -> None:
    if find_game(name).id != game_id:
        raise InputError(f"game: this is a position of {find_game(name).id}, not of {game_id}")


def read_generator(keys: dict[str, Any], state: State) -> None:
    state.seed = seed = whole_number(keys.get("seed", 0), "seed", 0, MAX_SEED)
    state.rng = whole_number(keys.get("rng", mix(seed)), "rng", 0, MAX_SEED)


def shared_keys(game_id: str, options: BaseOptions, state: State) -> dict[str, Any]:
    return {
        "game": game_id,
        "version": POSITION_VERSION,
        "options": options.to_dict(),
        "seed": int(state.seed),
        "rng": int(state.rng),
    }
