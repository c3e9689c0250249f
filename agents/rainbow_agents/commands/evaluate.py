"""`rainbow evaluate`."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rainbow_agents.commands.flags import (
    POLICY_HELP,
    GameArgument,
    GameOptions,
    Players,
    RayAddress,
    Workers,
    game_options,
    runner_for,
)
from rainbow_agents.loading import POOLS, pool_entries
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import normalized
from rainbow_envs.support.errors import InputError, PolicyError
from rainbow_envs.support.outputs import check_writable

JSON_VERSION = 1


@contextmanager
def saving_failures(folder: Path | None) -> Iterator[None]:
    """If a policy fails, save the game up to that move, and say where."""
    from rainbow_agents.evaluation.matches import PolicyFailedError

    try:
        yield
    except PolicyFailedError as error:
        path = (folder or Path(tempfile.mkdtemp(prefix="rainbow-"))) / "failure.jsonl"
        error.replay.save(path)
        raise PolicyError(f"{error}. The game up to that move is in {path}") from error


def evaluate(
    game: GameArgument,
    policies: Annotated[list[str], typer.Argument(metavar="POLICY...", help=POLICY_HELP)],
    against: Annotated[
        list[str] | None,
        Option(help="The policy or pool in the other seats. Repeat it to make a pool."),
    ] = None,
    players: Players = None,
    games: Annotated[int, Option(help="Games for each policy.")] = 4000,
    seed: Annotated[int, Option(help="Chooses the deals.")] = 0,
    option: GameOptions = None,
    matrix: Annotated[
        bool, Option("--cross-play", "--round-robin", help="Seat each policy with each.")
    ] = False,
    aggregate: Annotated[
        bool, Option("--aggregate", help="The policies are seeds of one method: sum them up.")
    ] = False,
    rotate: Annotated[bool, Option(help="Play each deal from every seat, or from one.")] = True,
    replays: Annotated[Path | None, Option(help="A folder for the best and worst games.")] = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    as_json: Annotated[bool, Option("--json", help="Print only JSON.")] = False,
) -> None:
    """Measure policies on the same deals, with 95% intervals."""
    # SciPy takes a second to import, and other commands should not wait for it.
    from rainbow_agents.evaluation import evaluate as comparing
    from rainbow_agents.evaluation import results, seeds
    from rainbow_agents.reports import tables as summaries

    spec, options = find_game(game), game_options(players, option)
    num_players = spec.options_type.from_dict(options).num_players
    if matrix and (against or replays or not rotate):
        raise InputError("for a matrix, drop --against, --replays and --no-rotate")
    count = sum(_how_many(name, spec) for name in policies)
    if aggregate and count < 2:
        raise InputError("--aggregate needs two or more policies")
    if aggregate:
        seeds.refuse_repeated_runs(policies)
    files = _replay_files(replays, count) if replays else []
    for path in files:
        check_writable(path, "--replays")
    settings = {"games": games, "seed": seed, "progress": True, **options}

    with saving_failures(replays), runner_for(workers, ray_address) as runner:
        settings["runner"] = runner
        if matrix:
            rows = comparing.cross_play(game, policies, **settings)
            measured = [result for row in rows for result in row]
            texts = summaries.matrix_tables(spec, rows)
        else:
            others = against[0] if against and len(against) == 1 else against or None
            settings |= {"against": others, "rotate": rotate, "keep_replays": replays is not None}
            measured = comparing.evaluate(game, policies, **settings)
            texts = summaries.summary_tables(spec, num_players, measured)
    entries = [result.to_dict() for result in measured]
    if aggregate and matrix:
        entries += (summed := seeds.cross_play_entries(rows, spec.max_score))
        texts.append(summaries.seeds_table(spec, summed))
    elif aggregate:
        entries.append(results.aggregate_entry(measured))
        texts[0].rows.append(summaries.summary_row(spec, entries[-1]))
    if as_json:
        header = {"format": "rainbow-evaluation", "version": JSON_VERSION}
        print(json.dumps(header | {"results": entries}))
    else:
        summaries.print_tables(texts)
    kept = [replay for result in measured for replay in (result.best, result.worst) if replay]
    for replay, path in zip(kept, files, strict=True):
        replay.save(path)


def _how_many(name: str, spec: GameSpec) -> int:
    """A pool stands for each of its members."""
    pools = {normalized(pool): pool_entries(spec, pool) for pool in POOLS}
    return len(pools.get(normalized(name)) or [name])


def _replay_files(folder: Path, policies: int) -> list[Path]:
    numbers = range(1, policies + 1)
    return [folder / f"{number}-{kind}.jsonl" for number in numbers for kind in ("best", "worst")]
