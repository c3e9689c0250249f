"""`rainbow compare`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rainbow_agents.commands.evaluate import saving_failures
from rainbow_agents.commands.flags import (
    GameArgument,
    GameOptions,
    Players,
    RayAddress,
    Workers,
    game_options,
    runner_for,
)
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.outputs import check_writable, write_atomically
from rainbow_training.extra import require_training

FILES = (
    *("tables.md", "tables.tex", "figure.png"),
    *("methods.csv", "probabilities.csv", "runs.csv", "curves.csv"),
)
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
    from rainbow_agents.reports.terminal import print_tables
    from rainbow_training.comparing import plot as figure
    from rainbow_training.comparing import tables
    from rainbow_training.comparing.comparison import compared

    groups, options = _groups(methods), game_options(players, option)
    for name in FILES:
        check_writable(out / name, "--out")
    others = against[0] if against and len(against) == 1 else against or None
    with saving_failures(None), runner_for(workers, ray_address) as runner:
        settings = {"against": others, "games": games, "runner": runner, "progress": True}
        comparison = compared(game, groups, options, seed, **settings)
    if as_json:
        print(tables.as_json(comparison))
    else:
        print_tables(tables.text_tables(comparison))
    texts = tables.as_csvs(comparison)
    texts |= {
        "tables.md": tables.as_markdown(comparison),
        "tables.tex": tables.as_latex(comparison),
    }
    # A name from the command line can hold bytes that are not UTF-8.
    contents = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    contents["figure.png"] = figure.as_png(comparison)
    for name in FILES:
        write_atomically(out / name, contents[name])
    typer.echo(f"Wrote {', '.join(FILES)} in {out}", err=True)


def _groups(arguments: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for argument in arguments:
        name, has_name, runs = argument.partition("=")
        runs = runs if has_name else argument
        if not name.strip() or not runs.strip():
            raise InputError(f"a method is NAME=RUNS, as in mine=runs/five, not {shown(argument)}")
        groups.setdefault(name.strip(), []).append(runs.strip())
    return groups
