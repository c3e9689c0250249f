"""The flags that the commands which train have in common."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rainbow_agents.commands.flags import (
    game_options,
)
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.key_values import key_values

Minutes = Annotated[float | None, Option(help="Train for this long.")]
Steps = Annotated[int | None, Option(help="Or for this many steps, which is reproducible.")]
Seed = Annotated[int | None, Option(help="0 unless told.")]
Preset = Annotated[str | None, Option(help="quick (the default) or long.")]
ConfigFile = Annotated[Path | None, Option(help="A TOML file that overrides the preset.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N; a GPU if there is one.")]
Players = Annotated[
    str | None, Option("--players", help="2 to 8, or a list such as 2,3,4; 4 unless told.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting. May be repeated.")
]


def run_settings(
    players: str | None, option: list[str] | None, settings: list[str] | None, **named: Any
) -> dict[str, Any]:
    given = key_values(settings, "--set")
    counts = None if players is None else key_values([f"players={players}"], "--players")["players"]
    options = game_options(None if isinstance(counts, list) else counts, option)
    if isinstance(counts, list):
        if "num_players" in options:
            raise InputError("--players and --option num_players disagree; give one of them")
        named["players"] = counts
    for name, value in (named | {"options": options or None}).items():
        if value is None:
            continue
        if name in given and given[name] != value:
            raise InputError(f"{name} is given twice, with different values; keep one")
        given[name] = value
    return given
