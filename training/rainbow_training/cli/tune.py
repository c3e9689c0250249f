"""`rainbow tune`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rainbow_agents.commands.flags import (
    GameArgument,
    GameOptions,
    RayAddress,
    cluster_at,
)
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.shell import quoted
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


def tune(
    game: GameArgument,
    out: Annotated[
        Path | None,
        Option(
            help="The folder for the study. Name it again to resume.",
            show_default="runs/GAME-tuning",
        ),
    ] = None,
    trials: Annotated[int, Option(help="The number of trials, counting those already done.")] = 20,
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
    workers: Annotated[
        int | None,
        Option(help="The number of trials to run at once.", show_default="one for each idle core"),
    ] = None,
) -> None:
    """Search PPO's hyperparameters. --minutes or --steps is the budget of each trial."""
    require_training()
    from rainbow_training.runs.room import checked_workers
    from rainbow_training.tuning import search

    checked_workers(workers, has_cluster=ray_address is not None)
    out = out or Path("runs", f"{find_game(game).command_name}-tuning")
    flags = run_settings(
        players, option, settings, minutes=minutes, steps=steps, seed=seed, device=device
    )
    with cluster_at(ray_address) as cluster:
        study = search.search(
            game, out, trials, preset or "quick", config, flags, typer.echo, cluster, workers
        )
    if all(trial.state.name != "COMPLETE" for trial in study.trials):
        raise InputError("no trial ran to its end; give more --trials, or other settings")
    best = study.best_trial.user_attrs.get("verdict", f"{study.best_value:.3f}")
    typer.echo(f"Best trial: {best}. Use it with {quoted(['--config', out / 'best.toml'])}")
