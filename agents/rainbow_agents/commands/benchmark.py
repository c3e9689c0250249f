"""`rainbow benchmark`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from rainbow_agents.commands.flags import (
    POLICY_HELP,
    AsJson,
    GameOptions,
    RayAddress,
    Workers,
    game_options,
    point_to_newest,
    runner_for,
)
from rainbow_envs.core.catalog import find_game
from rainbow_envs.render.lettering import printable
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.outputs import output, unused_folder


def split_game(words: list[str]) -> tuple[str | None, list[str]]:
    """The game, if the first of several words names one, and the other words."""
    with suppress(InputError):
        if len(words) > 1:
            return find_game(point_to_newest(words[0])).id, words[1:]
    return None, words


def suite_options(
    game: str | None, players: int | None, option: list[str] | None
) -> tuple[int | None, dict[str, Any]]:
    """The one size of table, if any, and the options that replace the suite's own."""
    if option and not game:
        raise InputError("--option needs a game: put its name before the policies")
    options = game_options(players, option)
    return options.pop("num_players", None), options


def benchmark(
    policies: Annotated[list[str], typer.Argument(metavar="[GAME] POLICY...", help=POLICY_HELP)],
    suite: Annotated[
        int,
        Option(
            help="Suite 1 ranks the policies on a ladder of baselines. Suite 2 measures "
            "self-play, and play with held-out partners and opponents. Suite 3 has the hardest "
            "tracks: self-play, teamwork, rivals and memory."
        ),
    ] = 1,
    aggregate: Annotated[
        bool,
        Option(
            "--aggregate",
            help="Treat the policies as seeds of one method, and add their plain means.",
        ),
    ] = False,
    players: Annotated[
        int | None, Option(help="Play with only this number of players.", show_default="2 and 4")
    ] = None,
    deals: Annotated[
        int,
        Option(
            help="The number of deals. Each held-out player gets half as many. "
            "Fewer is quicker, but is not the standard suite."
        ),
    ] = 4000,
    option: GameOptions = None,
    out: Annotated[
        Path | None, Option(help="The folder for the report.", show_default="a new one in runs/")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a report that is already in --out.")
    ] = False,
    workers: Workers = None,
    ray_address: RayAddress = None,
    as_json: AsJson = False,
) -> None:
    """Run a standard benchmark suite, and write a report as JSON, CSV and HTML."""
    from rainbow_agents.benchmarks import suites
    from rainbow_agents.benchmarks.definitions import SUITES
    from rainbow_agents.evaluation.matches import saving_failures
    from rainbow_agents.reports import files as report
    from rainbow_agents.reports.terminal import print_tables
    from rainbow_agents.reports.track_tables import track_tables

    game, policies = split_game(policies)
    out = out or unused_folder("benchmark")
    players, options = suite_options(game, players, option)

    with saving_failures(out), output(out, *report.FILES, flag="--out") as drafts:
        if not overwrite and any((out / name).exists() for name in report.FILES):
            fix = "pass --overwrite, or choose another --out"
            raise InputError(f"{out} already holds a report; {fix}")
        with runner_for(workers, ray_address) as runner:
            chosen = suites.find_suite(suite)
            tables = suites.seat(chosen, policies, game, players, deals, aggregate, options)
            measured = suites.play(tables, runner, progress=True)
        for table in measured:  # first, since a full disk must not cost the figures
            if not as_json:
                print_tables(track_tables(table)[0])
            for reason in table.skipped:
                typer.echo(f"Skipped at this table: {printable(reason)}\n", err=as_json)
        if as_json:
            print(report.as_one_list(measured))
        report.write_report(measured, drafts)
    if chosen.has_ladder and not as_json:
        typer.echo("For play with held-out partners and opponents, add --suite 2")
    if chosen.number < (newest := max(SUITES)) and not as_json:
        typer.echo(f"For the newest and hardest tracks, use --suite {newest}")
    typer.echo(f"Wrote {', '.join(report.FILES)} in {out}", err=as_json)
