"""The keys that every game's positions share."""

from collections.abc import Collection
from typing import Any

from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.history import MAX_HISTORY
from rainbow_envs.core.house_rules import check_house_rules, house_rules
from rainbow_envs.core.options import BaseOptions, needs_version_2
from rainbow_envs.core.record import Array, State
from rainbow_envs.core.rng import MAX_SEED, mix
from rainbow_envs.support.checks import format_version, items, table, whole_number, with_plain_keys
from rainbow_envs.support.errors import InputError

POSITION_VERSION = 2


def read_keys(
    position: object, game_id: str, required: Collection[str], optional: Collection[str]
) -> dict[str, Any]:
    """Check that this is a position of `game_id` with these keys, besides the shared ones."""
    keys = with_plain_keys(position, "the position")
    # These two first, because they explain every other mismatch.
    if (written_for := find_game(keys.get("game", game_id)).id) != game_id:
        raise InputError(f"game: this is a position of {written_for}, not of {game_id}")
    format_version(keys.get("version", 1), "the position", POSITION_VERSION)
    shared = ["version", "options", "house_rules", "seed", "rng", "history"]
    return table(keys, "the position", ["game", *required], [*shared, *optional])


def read_shared(keys: dict[str, Any]) -> tuple[Any, Array]:
    """The options, and a record with no cards whose generator is set."""
    spec = find_game(keys["game"])
    options = spec.options_type.from_dict(keys.get("options", {}))
    check_house_rules(keys.get("house_rules"), spec, options, "this game")
    states = spec.blank_state(options)
    state = states[0]
    state.seed = seed = whole_number(keys.get("seed", 0), "seed", 0, MAX_SEED)
    state.rng = whole_number(keys.get("rng", mix(seed)), "rng", 0, MAX_SEED)
    return options, states


def history_in(keys: dict[str, Any], state: State) -> list[tuple[str, Any]]:
    """The entries that the option `history` keeps, oldest first, each with its name."""
    entries = items(keys.get("history", []), "history", 0, MAX_HISTORY)[: state.history]
    return [(f"history[{age}]", entry) for age, entry in enumerate(entries)][::-1]


def shared_keys(options: BaseOptions, state: State) -> dict[str, Any]:
    replaced = house_rules(find_game(options.game_id), options)
    return {
        "game": options.game_id,
        "version": 2 if replaced or needs_version_2(options) else 1,
        "options": options.to_dict(),
        **({"house_rules": replaced} if replaced else {}),
        "seed": int(state.seed),
        "rng": int(state.rng),
    }
