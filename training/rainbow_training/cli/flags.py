"""The flags that the commands which train have in common."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rainbow_agents.commands.flags import (
    game_options,
)
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.key_values import key_values

Minutes = Annotated[
    float | None, Option(help="Train for this many minutes.", show_default="the preset's")
]
Steps = Annotated[
    int | None, Option(help="Train for this many steps instead, which is reproducible.")
]
Seed = Annotated[
    int | None, Option(help="The seed of the weights and the deals.", show_default="0")
]
Preset = Annotated[
    str | None, Option(help="The preset of settings: quick or long.", show_default="quick")
]
ConfigFile = Annotated[
    Path | None, Option(help="A TOML file of settings that override the preset's.")
]
Device = Annotated[
    str | None,
    Option(help="Where to train: cpu, cuda or cuda:N.", show_default="a GPU if there is one"),
]
Players = Annotated[
    str | None,
    Option(
        "--players",
        help="The number of players, from 2 to 8, or a list such as 2,3,4.",
        show_default="4",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change any training setting. May be repeated."),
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
