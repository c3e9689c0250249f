"""The keys that every game's positions share."""

from collections.abc import Collection
from typing import Any

from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import State
from rainbow_envs.core.rng import MAX_SEED, mix
from rainbow_envs.support.checks import format_version, table, whole_number, with_plain_keys
from rainbow_envs.support.errors import InputError

POSITION_VERSION = 1


def read_keys(
    position: object, game_id: str, required: Collection[str], optional: Collection[str]
) -> dict[str, Any]:
    """Check that this is a position of `game_id` with these keys, besides the shared ones."""
    keys = with_plain_keys(position, "the position")
    # These two first, because they explain every other mismatch.
    if (written_for := find_game(keys.get("game", game_id)).id) != game_id:
        raise InputError(f"game: this is a position of {written_for}, not of {game_id}")
    format_version(keys.get("version", 1), "the position", POSITION_VERSION)
    shared = ["version", "options", "seed", "rng"]
    return table(keys, "the position", ["game", *required], [*shared, *optional])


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
