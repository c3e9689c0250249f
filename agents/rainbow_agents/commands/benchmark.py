"""`rainbow benchmark`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from rainbow_agents.commands.evaluate import saving_failures
from rainbow_agents.commands.flags import (
    POLICY_HELP,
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
from rainbow_envs.support.outputs import check_writable, unused_folder

if TYPE_CHECKING:
    from rainbow_agents.evaluation.results import TableResults


def benchmark(
    policies: Annotated[list[str], typer.Argument(metavar="[GAME] POLICY...", help=POLICY_HELP)],
    suite: Annotated[int, Option(help="1: the ladder. 2: self-play, and strangers.")] = 1,
    aggregate: Annotated[
        bool, Option("--aggregate", help="In suite 2, the policies are seeds of one method.")
    ] = False,
    players: Annotated[int | None, Option(help="One table size; 2 and 4 unless told.")] = None,
    deals: Annotated[int, Option(help="Fewer is quicker, and not the standard suite.")] = 4000,
    option: GameOptions = None,
    out: Annotated[
        Path | None, Option(help="The report's folder; under runs/ unless told.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a report in --out.")] = False,
    workers: Workers = None,
    ray_address: RayAddress = None,
    as_json: Annotated[bool, Option("--json", help="Print only JSON.")] = False,
) -> None:
    """Play a fixed suite of tables, and write a JSON, CSV and HTML report."""
    from rainbow_agents.benchmarks import suites
    from rainbow_agents.reports import files as report

    game = None
    with suppress(InputError):
        if len(policies) > 1:
            game, policies = find_game(point_to_newest(policies[0])).id, policies[1:]
    out = out or unused_folder("benchmark")
    if not overwrite and any((out / name).exists() for name in report.FILES):
        raise InputError(f"{out} already holds a report; pass --overwrite, or choose another --out")
    if option and not game:
        raise InputError("--option needs a game: put its name before the policies")
    for name in report.FILES:
        check_writable(out / name, "--out")

    settings = {"game": game, "deals": deals, "progress": True, **game_options(players, option)}
    with saving_failures(out), runner_for(workers, ray_address) as runner:
        measured = suites.benchmark(
            policies, runner=runner, suite=suite, aggregate=aggregate, **settings
        )
    try:
        report.write_report(measured, out)
    finally:  # a full disk must not cost the figures
        for table in measured:
            if not as_json:
                _print_figures(table)
            for reason in table.skipped:
                typer.echo(f"Skipped at this table: {printable(reason)}\n", err=as_json)
        if as_json:
            print(report.as_one_list(measured))
    if suite == 1 and not as_json:
        typer.echo("For play with strangers, add --suite 2")
    typer.echo(f"Wrote {', '.join(report.FILES)} in {out}", err=as_json)


def _print_figures(table: "TableResults") -> None:
    from rainbow_agents.benchmarks import tracks
    from rainbow_agents.reports import tables as summaries
    from rainbow_agents.reports import track_tables

    if isinstance(table, tracks.TrackResults):
        summaries.print_tables(track_tables.main_tables(table))
    else:
        spec, size = find_game(table.game), table.options["num_players"]
        summaries.print_tables(summaries.summary_tables(spec, size, table.results)[:1])
