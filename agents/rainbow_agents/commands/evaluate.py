"""`rainbow evaluate`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rainbow_agents.commands.flags import (
    POLICY_HELP,
    AsJson,
    GameArgument,
    GameOptions,
    Players,
    RayAddress,
    Workers,
    game_options,
    runner_for,
)
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.outputs import output

_AGAINST_HELP = (
    "The partners or opponents in the other seats: a policy, a pool, a pattern, or a mixture "
    "such as {a=3,b=1}. May be repeated."
)
Against = Annotated[
    list[str] | None, Option(help=_AGAINST_HELP, show_default="self-play, or greedy in Bunny Bop")
]
_AGGREGATE_HELP = (
    "Treat the policies as seeds of one method, and add their interquartile mean, or with "
    "--cross-play their plain means."
)


def evaluate(
    game: GameArgument,
    policies: Annotated[list[str], typer.Argument(metavar="POLICY...", help=POLICY_HELP)],
    against: Against = None,
    players: Players = None,
    games: Annotated[int, Option(help="The number of games for each policy.")] = 4000,
    seed: Annotated[int, Option(help="The seed that chooses the deals.")] = 0,
    option: GameOptions = None,
    matrix: Annotated[
        bool, Option("--cross-play", "--round-robin", help="Pair every policy with every policy.")
    ] = False,
    aggregate: Annotated[bool, Option("--aggregate", help=_AGGREGATE_HELP)] = False,
    rotate: Annotated[bool, Option(help="Play each deal from every seat, or only once.")] = True,
    replays: Annotated[
        Path | None, Option(help="Save each policy's best and worst game in this folder.")
    ] = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    as_json: AsJson = False,
) -> None:
    """Measure policies on the same deals, with 95% intervals."""
    # SciPy takes a second to import, and other commands should not wait for it.
    from rainbow_agents.evaluation import evaluate as evaluating
    from rainbow_agents.evaluation import seeds
    from rainbow_agents.evaluation.matches import saving_failures
    from rainbow_agents.reports import formats, tables
    from rainbow_agents.reports.terminal import print_tables

    spec = find_game(game)
    options = spec.options_type.from_dict(game_options(players, option))
    if matrix and (against or replays or not rotate):
        raise InputError("for a matrix, drop --against, --replays and --no-rotate")
    runs = [policy for _, policy in evaluating.entrants_of(policies, spec.id)]
    if aggregate and len(runs) < 2:
        raise InputError("--aggregate needs two or more policies")
    if aggregate:
        seeds.refuse_repeated_runs(runs)
    files = [f"{n}-{kind}.jsonl" for n in range(1, len(runs) + 1) for kind in ("best", "worst")]
    saving = output(replays, *files, flag="--replays") if replays else nullcontext()

    with saving_failures(replays), saving as drafts:
        with runner_for(workers, ray_address) as runner:
            settings = options.to_dict()
            settings |= {"games": games, "seed": seed, "runner": runner, "progress": True}
            if matrix:
                rows = evaluating.cross_play(game, runs, **settings)
                measured = [result for row in rows for result in row]
            else:
                settings |= {"against": against, "rotate": rotate, "keep_replays": bool(replays)}
                measured = evaluating.evaluate(game, runs, **settings)
        if matrix:
            method = seeds.cross_play_figures(rows, spec.max_score) if aggregate else []
            texts = tables.matrix_tables(spec, rows)
            texts += [tables.seeds_table(spec, method)] if aggregate else []
        else:
            name = f"interquartile mean of {len(runs)} runs"
            method = [seeds.interquartile_figure(name, measured)] if aggregate else []
            texts = tables.summary_tables(spec, options.num_players, measured, method)
        if as_json:
            figures = [result.to_dict() for result in measured]
            print(formats.as_json("evaluation", results=figures + method))
        else:
            print_tables(texts)
        if drafts:
            kept = [each for result in measured for each in (result.best, result.worst) if each]
            for replay, file in zip(kept, files, strict=True):
                replay.save(drafts / file)
