"""`rainbow train`, `rainbow tune` and `rainbow plot`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from rainbow_agents.commands.flags import (
    GAME_HELP,
    GameArgument,
    GameOptions,
    RayAddress,
    cluster_at,
    game_options,
    point_to_newest,
)
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.key_values import key_values
from rainbow_envs.support.shell import quoted
from rainbow_training.extra import require_training
from rainbow_training.runs.config import Config, make_config

if TYPE_CHECKING:
    from rainbow_training.runs.starting import Run

FINAL_GAMES = 4000

Minutes = Annotated[float | None, Option(help="Train for this long.")]
Steps = Annotated[int | None, Option(help="Or for this many steps, which is reproducible.")]
Seed = Annotated[int | None, Option(help="0 unless told.")]
Preset = Annotated[str | None, Option(help="quick (the default) or long.")]
ConfigFile = Annotated[Path | None, Option(help="A TOML file that overrides the preset.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N; a GPU if there is one.")]
Players = Annotated[
    str | None, Option("--players", help="2 to 8, or a list such as 2,3,4; 4 unless told.")
]
Start = Annotated[
    str | None, Option(metavar="POLICY", help="Begin from this network's weights and shape.")
]
Teacher = Annotated[
    str | None, Option(metavar="POLICY", help="At first, also learn what this policy would do.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting. May be repeated.")
]


def _flags(
    players: str | None, option: list[str] | None, settings: list[str] | None, **named: Any
) -> dict[str, Any]:
    flags = key_values(settings, "--set")
    counts = None if players is None else key_values([f"players={players}"], "--players")["players"]
    options = game_options(None if isinstance(counts, list) else counts, option)
    if isinstance(counts, list):
        if "num_players" in options:
            raise InputError("--players and --option num_players disagree; give one of them")
        named["players"] = counts
    for name, value in (named | {"options": options or None}).items():
        if value is None:
            continue
        if name in flags and flags[name] != value:
            raise InputError(f"{name} is given twice, with different values; keep one")
        flags[name] = value
    return flags


def train(
    game: Annotated[str | None, typer.Argument(help=GAME_HELP, callback=point_to_newest)] = None,
    players: Players = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = None,
    seeds: Annotated[int, Option(help="Train this many seeds, each in a folder of --out.")] = 1,
    preset: Preset = None,
    config: ConfigFile = None,
    option: GameOptions = None,
    settings: Settings = None,
    device: Device = None,
    out: Annotated[Path | None, Option(help="The run's folder; under runs/ unless told.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a run in --out.")] = False,
    resume: Annotated[
        Path | None, Option(help="Carry on the run, or seeds, in this folder.")
    ] = None,
    ray_address: RayAddress = None,
    start: Start = None,
    teacher: Teacher = None,
) -> None:
    """Train RainbowPPO, then compare it with the baselines."""
    require_training()
    from rainbow_training.runs import starting
    from rainbow_training.runs.folder import RunFolder
    from rainbow_training.runs.seeds import MAX_SEEDS, SeedSet

    named = {"minutes": minutes, "steps": steps, "seed": seed, "device": device}
    flags = _flags(players, option, settings, **named, start=start, teacher=teacher)
    if resume and ray_address is not None:
        raise InputError("--resume carries a run on here; leave out --ray-address")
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
        folder, (chosen, done) = resume, _resumed(resume, game, flags)
    elif game is None:
        raise InputError("name a game (celestial-rainbows or bunny-bop-v1), or --resume a run")
    else:
        chosen = make_config(game, preset or "quick", config, flags)
        folder = out or starting.default_folder(chosen)
        seeds = whole_number(seeds, "--seeds", 1, MAX_SEEDS)
        with cluster_at(ray_address) as cluster:
            if cluster:
                from rainbow_training.runs.cluster import start_seeds

                done = start_seeds(cluster, chosen, seeds, folder, overwrite, typer.echo)
            elif seeds == 1:
                done = [starting.start(chosen, folder, overwrite, progress=True)]
            else:
                done = SeedSet.planned(chosen, seeds, folder, overwrite).train()
        if overwrite:
            _warn_of_leftovers(folder, chosen, seeds)

    for run in done:
        typer.echo(f"{run.path}: {run.steps:,} steps in {run.seconds:.0f} s")
    if done[-1].finished:
        _compare(chosen, [run.path for run in done])
    else:
        typer.echo(f"Stopped and saved. Carry on with: {RunFolder(folder).resume_command()}")


def _warn_of_leftovers(folder: Path, first: "Config", seeds: int) -> None:
    """Only a run that has a successor is removed, and `seed-*` would mix the rest in."""
    numbers = range(first.seed, first.seed + seeds)
    made = {folder} if seeds == 1 else {folder / f"seed-{seed}" for seed in numbers}
    runs = [path for path in (folder, *sorted(folder.glob("seed-*"))) if path not in made]
    if left := [str(path) for path in runs if (path / "run.json").exists()]:
        warnings.warn(f"older runs are still in {', '.join(left)}; move them", stacklevel=1)


def _resumed(path: Path, game: str | None, flags: dict[str, Any]) -> "tuple[Config, list[Run]]":
    from rainbow_training.runs.folder import RunFolder
    from rainbow_training.runs.seeds import PLAN, SeedSet
    from rainbow_training.runs.starting import resume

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
        return config, seeds.with_changes(flags).train()
    return config, [resume(path, progress=True, **flags)]


def _compare(config: Config, runs: list[Path]) -> None:
    from rainbow_agents.evaluation.evaluate import evaluate
    from rainbow_agents.loading import agents_for
    from rainbow_agents.reports.tables import print_tables, summary_tables

    policies = [*runs, "random", *agents_for(config.spec).SCRIPTED]
    for players in dict.fromkeys(config.players or [config.options.num_players]):
        settings = config.options.to_dict()
        settings["num_players"] = players
        settings["against"] = config.others[0] if config.others else None
        results = evaluate(config.spec.id, policies, games=FINAL_GAMES, progress=True, **settings)
        print_tables(summary_tables(config.spec, players, results)[:1])


def tune(
    game: GameArgument,
    out: Annotated[Path | None, Option(help="The study's folder. Name it again to resume.")] = None,
    trials: Annotated[int, Option(help="Trials in all, with those already done.")] = 20,
    players: Players = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = None,
    preset: Preset = None,
    config: ConfigFile = None,
    option: GameOptions = None,
    settings: Settings = None,
    device: Device = None,
    ray_address: RayAddress = None,
) -> None:
    """Search PPO's settings. --minutes and --steps are for each trial."""
    require_training()
    from rainbow_training.tuning import search

    out = out or Path("runs", f"{find_game(game).command_name}-tuning")
    flags = _flags(
        players, option, settings, minutes=minutes, steps=steps, seed=seed, device=device
    )
    with cluster_at(ray_address) as cluster:
        study = search.tune(
            game,
            out,
            trials=trials,
            preset=preset or "quick",
            config=config,
            report=typer.echo,
            cluster=cluster,
            **flags,
        )
    if all(trial.state.name != "COMPLETE" for trial in study.trials):
        raise InputError("no trial ran to its end; give more --trials, or other settings")
    best = study.best_trial.user_attrs.get("verdict", f"{study.best_value:.3f}")
    typer.echo(f"Best trial: {best}. Use it with {quoted(['--config', out / 'best.toml'])}")


def plot(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, or folders of them.")],
    out: Annotated[Path, Option(help="The PNG to write.")] = Path("curves.png"),
) -> None:
    """Plot learning curves. Seeds of one config share a line and an interval band."""
    require_training()
    from rainbow_training.runs.curves import plot_curves

    plot_curves(runs, out)
    typer.echo(f"Wrote {out}")
