"""`rainbow train-champion`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rainbow_agents.network import Network
from rainbow_envs.core.errors import InputError
from rainbow_training.extra import require_training

Schedule = tuple[float, float]


def train_champion(
    out: Annotated[Path, typer.Argument(help="The safetensors file to write.")],
    minutes: Annotated[float, Option(min=0.001)] = 60,
    seed: Annotated[int, Option(min=0, max=2**32)] = 0,
    device: str = "cpu",
    threads: Annotated[int, Option(min=1, max=256, help="Threads that play.")] = 1,
    games_per_thread: Annotated[int, Option(min=1, max=65536)] = 256,
    batch_size: Annotated[int, Option(min=1)] = 512,
    learning_rate: Annotated[Schedule, Option(help="First and last.")] = (1e-3, 2e-5),
    noise: Annotated[Schedule, Option(help="Exploration in rainbows.")] = (0.02, 0.004),
    karma_bonus: Annotated[
        Schedule, Option(help="Paid for clearing a row; if negative, charged for every karma.")
    ] = (0.0, 0.0),
    decay: Annotated[float, Option(min=0, max=1, help="The lambda of TD(lambda).")] = 0.75,
    start: Annotated[Path | None, Option(help="Weights to carry on from.")] = None,
    cheating: Annotated[bool, Option(help="See every card: train the cheating oracle.")] = False,
) -> None:
    """Train the value network of the Celestial Rainbows champion."""
    require_training()
    from rainbow_training.champion.learning import Settings, train_values

    if out.exists():
        raise InputError(f"{out} exists; name a new file, and pass the old one as --start")
    network = None if start is None else Network.load(start)
    earlier = network.notes.get("commands", []) if network else []
    notes = {"commands": [*earlier, shlex.join(["rainbow", *sys.argv[1:]])]}
    settings = Settings(
        *(minutes, seed, device, threads, games_per_thread, batch_size),
        *(learning_rate, noise, karma_bonus, decay, cheating),
    )
    train_values(settings, out, network, notes, typer.echo)
