"""`rainbow compare`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rainbow_agents.commands.flags import (
    GameArgument,
    GameOptions,
    Players,
    RayAddress,
    Workers,
    game_options,
    runner_for,
)
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.outputs import output
from rainbow_training.extra import require_training

_METHODS_HELP = "RUNS is a folder of runs or of networks, a pattern, or a policy. A NAME may recur."


def compare(
    game: GameArgument,
    methods: Annotated[list[str], Argument(metavar="NAME=RUNS...", help=_METHODS_HELP)],
    out: Annotated[Path, Option(help="The folder for the tables and the figure.")] = Path(
        "comparison"
    ),
    against: Annotated[
        list[str] | None, Option(help="Who holds the other seats. Repeat it to make a pool.")
    ] = None,
    players: Players = None,
    games: Annotated[int, Option(help="Games for each run.")] = 4000,
    seed: Annotated[int, Option(help="Chooses the deals.")] = 0,
    option: GameOptions = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    as_json: Annotated[bool, Option("--json", help="Print only JSON.")] = False,
) -> None:
    """Compare methods over their seeds, with the tables and the figure for a paper."""
    require_training()
    from rainbow_agents.evaluation.matches import saving_failures
    from rainbow_agents.reports import formats
    from rainbow_agents.reports.terminal import print_tables
    from rainbow_training.comparing import comparison, tables

    spec, groups = find_game(game), _groups(methods)
    options = spec.options_type.from_dict(game_options(players, option))
    with saving_failures(None), output(out, *tables.FILES, flag="--out") as drafts:
        with runner_for(workers, ray_address) as runner:
            found = comparison.compare(spec, options, groups, against, games, seed, runner)
        if as_json:
            print(formats.as_json("comparison", results=found.methods))
        else:
            print_tables(tables.text_tables(found))
        tables.write_comparison(found, drafts)
    typer.echo(f"Wrote {', '.join(tables.FILES)} in {out}", err=True)


def _groups(arguments: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for argument in arguments:
        name, has_name, runs = argument.partition("=")
        runs = runs if has_name else argument
        if not name.strip() or not runs.strip():
            raise InputError(f"a method is NAME=RUNS, as in mine=runs/five, not {shown(argument)}")
        groups.setdefault(name.strip(), []).append(runs.strip())
    return groups
