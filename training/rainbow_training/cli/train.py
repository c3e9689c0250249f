"""`rainbow train`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from rainbow_agents.commands.flags import (
    GAME_HELP,
    GameOptions,
    RayAddress,
    cluster_at,
    point_to_newest,
)
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.signals import deferring_signals
from rainbow_training.cli.flags import (
    ConfigFile,
    Device,
    Minutes,
    Players,
    Preset,
    Seed,
    Settings,
    Steps,
    run_settings,
)
from rainbow_training.extra import require_training
from rainbow_training.runs.config import Config
from rainbow_training.runs.configuring import make_config

if TYPE_CHECKING:
    from rainbow_training.runs.starting import Run

FINAL_GAMES = 4000

Start = Annotated[
    str | None, Option(metavar="POLICY", help="Start from this network's weights and architecture.")
]
Teacher = Annotated[
    str | None, Option(metavar="POLICY", help="Also imitate this policy, early in the run.")
]


def train(
    game: Annotated[str | None, typer.Argument(help=GAME_HELP, callback=point_to_newest)] = None,
    players: Players = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = None,
    seeds: Annotated[
        int, Option(help="Train this many seeds, each in its own folder in --out.")
    ] = 1,
    preset: Preset = None,
    config: ConfigFile = None,
    option: GameOptions = None,
    settings: Settings = None,
    device: Device = None,
    out: Annotated[
        Path | None, Option(help="The folder for the run.", show_default="a new one in runs/")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a run that is already in --out.")
    ] = False,
    resume: Annotated[
        Path | None, Option(help="Resume the run, or the set of seeds, in this folder.")
    ] = None,
    ray_address: RayAddress = None,
    start: Start = None,
    teacher: Teacher = None,
    workers: Annotated[
        int | None,
        Option(help="The number of seeds to train at once.", show_default="one for each idle core"),
    ] = None,
) -> None:
    """Train a policy with PPO, then compare it with the baselines."""
    require_training()
    from rainbow_training.runs import starting
    from rainbow_training.runs.folder import RunFolder
    from rainbow_training.runs.room import checked_workers
    from rainbow_training.runs.seeds import MAX_SEEDS, SeedSet

    named = {"minutes": minutes, "steps": steps, "seed": seed, "device": device}
    flags = run_settings(players, option, settings, **named, start=start, teacher=teacher)
    checked_workers(workers, has_cluster=ray_address is not None)
    if resume and ray_address is not None:
        raise InputError("--resume continues a run on this machine; leave out --ray-address")
    if resume:
        if (
            preset
            or config
            or overwrite
            or seeds != 1
            or (out and out.resolve() != resume.resolve())
        ):
            raise InputError(
                "--resume keeps the run's own settings and folder; drop the other flags"
            )
        with deferring_signals(absorb=True):
            folder, (chosen, seeds, done) = resume, _resumed(resume, game, flags, workers)
    elif game is None:
        raise InputError("name a game (celestial-rainbows or bunny-bop-v1), or --resume a run")
    else:
        chosen = make_config(game, preset or "quick", config, flags)
        folder = out or starting.default_folder(chosen)
        seeds = whole_number(seeds, "--seeds", 1, MAX_SEEDS)
        if seeds == 1:
            _refuse_workers(workers)
        with cluster_at(ray_address) as cluster:
            if cluster:
                from rainbow_training.runs.cluster import start_seeds

                done = start_seeds(cluster, chosen, seeds, folder, overwrite, typer.echo)
            else:
                with deferring_signals(absorb=True):  # the run is saved, and the command ends
                    if seeds == 1:
                        done = [starting.start(chosen, folder, overwrite, progress=True)]
                    else:
                        plan = SeedSet.planned(chosen, seeds, folder, overwrite)
                        done = plan.train(workers, typer.echo)
        if overwrite:
            _warn_of_leftovers(folder, chosen, seeds)

    for run in done:
        typer.echo(f"{run.path}: {run.steps:,} steps in {run.seconds:.0f} s")
    if sum(run.finished for run in done) == seeds:
        _print_scores(chosen, [run.path for run in done])
    else:
        typer.echo(f"Stopped and saved. Resume with: {RunFolder(folder).resume_command()}")


def _refuse_workers(workers: int | None) -> None:
    if workers not in (None, 1):
        raise InputError("--workers is for --seeds; give one run its cores with --set threads=N")


def _warn_of_leftovers(folder: Path, first: "Config", seeds: int) -> None:
    """Only a run that has a successor is removed, and `seed-*` would mix the rest in."""
    numbers = range(first.seed, first.seed + seeds)
    made = {folder} if seeds == 1 else {folder / f"seed-{seed}" for seed in numbers}
    runs = [path for path in (folder, *sorted(folder.glob("seed-*"))) if path not in made]
    if left := [str(path) for path in runs if (path / "run.json").exists()]:
        warnings.warn(f"older runs are still in {', '.join(left)}; move them", stacklevel=1)


def _resumed(
    path: Path, game: str | None, flags: dict[str, Any], workers: int | None
) -> "tuple[Config, int, list[Run]]":
    """The config, how many runs the folder should hold, and those that were carried on."""
    from rainbow_training.runs.folder import RunFolder
    from rainbow_training.runs.seeds import PLAN, SeedSet
    from rainbow_training.runs.starting import carry_on

    is_set = (path / PLAN).exists() and not RunFolder(path).config.exists()
    if not is_set and (path / PLAN).exists():
        warnings.warn(
            f"{path} holds a run and a set of seeds, and this resumes the run; "
            "to finish the seeds, repeat their command",
            stacklevel=1,
        )
    seeds = SeedSet.read(path) if is_set else None
    config = seeds.config if seeds else RunFolder(path).read_config()
    if game and find_game(game) is not config.spec:
        raise InputError(f"{path} is a run of {config.spec.id}, not of {find_game(game).id}")
    if seeds:
        return config, seeds.count, seeds.with_changes(flags).train(workers, typer.echo)
    _refuse_workers(workers)
    return config, 1, [carry_on(RunFolder(path), flags, progress=True)]


def _print_scores(config: Config, runs: list[Path]) -> None:
    from rainbow_agents.loading import agents_for
    from rainbow_training.runs.folder import RunFolder
    from rainbow_training.runs.participants import moved_files
    from rainbow_training.runs.setting_values import stored_others, summed_weights
    from rainbow_training.runs.validation import print_closing_table

    policies = [*runs, "random", *agents_for(config.spec).SCRIPTED]
    moved = moved_files(RunFolder(runs[0]).policy_files())
    weights = summed_weights(tuple((moved.get(name, name), w) for name, w in config.others))
    against = stored_others(tuple(weights.items()))  # which names each policy once
    for players in dict.fromkeys(config.players or [config.options.num_players]):
        options = replace(config.options, num_players=players)
        print_closing_table(config.spec, options, policies, against, FINAL_GAMES)
