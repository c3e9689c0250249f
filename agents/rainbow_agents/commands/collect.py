"""`rainbow collect`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rainbow_agents.commands.flags import POLICY_HELP, GameArgument, GameOptions, game_options
from rainbow_agents.commands.streams import prints_to_stderr
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.shell import quoted
from rainbow_envs.support.signals import unwinding_when_stopped


def collect(
    game: GameArgument,
    policies: Annotated[
        list[str],
        typer.Argument(
            metavar="POLICY...", help=f"One policy for all seats, or one for each. {POLICY_HELP}"
        ),
    ],
    games: Annotated[int, Option(help="The number of games to play.")] = 1000,
    out: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Write NumPy arrays to this file.")
    ] = None,
    minari: Annotated[
        str | None, Option(metavar="NAME", help="Write a Minari dataset, such as mine-v0.")
    ] = None,
    players: Annotated[
        int | None,
        Option(
            help="The number of players, from 2 to 8.",
            show_default="one for each of several policies, or 4",
        ),
    ] = None,
    seed: Annotated[int, Option(help="The seed that chooses the deals.")] = 0,
    option: GameOptions = None,
    values: Annotated[
        bool, Option("--values", help="Also store each policy's probabilities and values.")
    ] = False,
) -> None:
    """Play games, and store them as a dataset with one episode a seat."""
    from rainbow_agents.datasets import collecting

    if (out is None) == (minari is None):
        raise InputError("give either --out FILE.npz or --minari NAME")
    spec, given = find_game(game), game_options(players, option)
    options = collecting.options_for_seats(spec, len(policies), given).to_dict()
    command = quoted(["rainbow", *sys.argv[1:]])
    with unwinding_when_stopped(), prints_to_stderr():
        steps = collecting.collect(
            game,
            policies,
            games=games,
            out=out,
            minari=minari,
            seed=seed,
            values=values,
            progress=True,
            command=command,
            **options,
        )
    typer.echo(f"Wrote {steps:,} steps of {games:,} games to {out or minari}")
