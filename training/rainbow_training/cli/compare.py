"""`rainbow compare`."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rainbow_agents.commands.benchmark import split_game, suite_options
from rainbow_agents.commands.evaluate import Against
from rainbow_agents.commands.flags import (
    GAME_HELP,
    AsJson,
    GameOptions,
    Players,
    RayAddress,
    Workers,
    game_options,
    point_to_newest,
    runner_for,
)
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.outputs import output
from rainbow_training.extra import require_training

_METHODS_HELP = (
    "Each method's name, and its seeds as a folder of runs or of networks, a pattern, or a "
    "policy. Repeat a NAME to add seeds to it."
)
_DEFAULT_GAMES = 4000


def compare(
    game: Annotated[
        str, Argument(metavar="[GAME]", help=f"{GAME_HELP} It is optional with --suite.")
    ],
    methods: Annotated[
        list[str] | None, Argument(metavar="NAME=RUNS...", help=_METHODS_HELP)
    ] = None,
    out: Annotated[Path, Option(help="The folder for the tables and the figure.")] = Path(
        "comparison"
    ),
    against: Against = None,
    players: Players = None,
    games: Annotated[
        int | None, Option(help="The number of games for each run.", show_default="4000")
    ] = None,
    seed: Annotated[
        int | None, Option(help="The seed that chooses the deals.", show_default="0")
    ] = None,
    suite: Annotated[
        int | None, Option(help="Compare on the tracks of this benchmark suite.")
    ] = None,
    deals: Annotated[
        int | None,
        Option(
            help="The number of deals, with --suite. Fewer is not the standard suite.",
            show_default="the suite's",
        ),
    ] = None,
    option: GameOptions = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    as_json: AsJson = False,
) -> None:
    """Compare methods over their seeds, with the tables and the figure for a paper."""
    require_training()
    from rainbow_agents.benchmarks.suites import find_suite
    from rainbow_agents.evaluation.matches import saving_failures
    from rainbow_agents.reports.terminal import print_tables
    from rainbow_training.comparing import comparison, tables

    if suite is None and deals is not None:
        raise InputError("--deals is for --suite; without one, give --games")
    if suite is not None and (against or games is not None or seed is not None):
        raise InputError("a suite has its own seats and deals; drop --against, --games and --seed")

    with saving_failures(None), output(out, *tables.FILES, flag="--out") as drafts:
        with runner_for(workers, ray_address) as runner:
            if suite is None:
                spec, groups = find_game(point_to_newest(game)), _groups(methods or [])
                options = spec.options_type.from_dict(game_options(players, option))
                games = _DEFAULT_GAMES if games is None else games
                found = [
                    comparison.compare(spec, options, groups, against, games, seed or 0, runner)
                ]
            else:
                chosen, (named, words) = find_suite(suite), split_game([game, *(methods or [])])
                size, changes = suite_options(named, players, option)
                deals = chosen.deals if deals is None else deals
                found = comparison.compare_on_suite(
                    chosen, named, size, changes, _groups(words), deals, runner
                )
        if as_json:
            print(tables.as_one_list(found))
        else:
            print_tables(tables.text_tables(found))
        tables.write_comparisons(found, drafts)
    typer.echo(f"Wrote {', '.join(tables.FILES)} in {out}", err=True)


def _groups(arguments: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for argument in arguments or [""]:
        name, has_name, runs = argument.partition("=")
        if not has_name or argument.startswith("{") or _is_path(argument, name):
            name = runs = argument
        if not name.strip() or not runs.strip():
            raise InputError(f"a method is NAME=RUNS, as in mine=runs/five, not {shown(argument)}")
        groups.setdefault(name.strip(), []).append(runs.strip())
    return groups


def _is_path(argument: str, name: str) -> bool:
    """Whether its `=` is part of a folder's name, as in `sweep/teacher=expert`."""
    from rainbow_agents.policies.names import exists, paths_in

    with suppress(InputError):  # a pattern that matches nothing
        if exists(argument) or paths_in(argument):
            return True
    if (folder := Path(name).parent) != Path() and exists(str(folder)) and not exists(name):
        warnings.warn(
            f"there is no {argument}, so {name} is taken as a method's name", stacklevel=1
        )
    return False
