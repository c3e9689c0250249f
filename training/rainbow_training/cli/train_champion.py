"""`rainbow train-champion`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from rainbow_agents.networks.weights import Network
from rainbow_training.champions.job import Job
from rainbow_training.extra import require_training

Schedule = tuple[float, float]
Out = Annotated[Path, typer.Argument(help="The safetensors file to write.")]
Seed = Annotated[int, Option(min=0, max=2**32, help="The seed of the training.")]


def _plain(word: str) -> str:
    return word.lower().replace("_", "-").removesuffix("-v0")


train_champion = typer.Typer(
    help="Train again the weights that a built-in champion ships with.",
    no_args_is_help=True,
    context_settings={"token_normalize_func": _plain},
)


@train_champion.command()
def bunny_bop(
    out: Out,
    games: Annotated[
        int,
        Option(min=10, max=1_000_000, help="The number of games to learn from. Each takes 15 KB."),
    ] = 100_000,
    seed: Seed = 0,
) -> None:
    """Train the value network of the search of the bunny-bop-v0 champion."""
    require_training()
    from rainbow_training.champions.bunny_bop_v0.champion import train_values

    train_values(Job([out], seed, typer.echo), games)


@train_champion.command()
def bunny_bop_v1(
    expert: Annotated[Path, typer.Argument(help="The policy network to write.")],
    judge: Annotated[Path, typer.Argument(help="The search's value network to write.")],
    ticks: Annotated[
        int, Option(min=1, help="The number of ticks to play, in 1,400 games at once.")
    ] = 30_000,
    seed: Seed = 0,
) -> None:
    """Train the expert of bunny-bop-v1, and the value network of the champion's search."""
    require_training()
    from rainbow_training.champions.bunny_bop_v1.expert import train_expert

    train_expert(Job([expert, judge], seed, typer.echo), ticks)


@train_champion.command()
def bunny_bop_v1_ace(
    out: Out,
    start: Annotated[str, Option(help="The network to improve, such as a run with pad_to=8.")],
    ticks: Annotated[
        int, Option(min=1, help="The number of ticks to play, in 1,400 games at once.")
    ] = 10_000,
    seed: Seed = 0,
) -> None:
    """Improve a network of bunny-bop-v1 by the policy iteration that made the expert."""
    require_training()
    from rainbow_training.champions.bunny_bop_v1.ace import start_named, train_ace

    train_ace(Job([out], seed, typer.echo, start_named(start)), ticks)


@train_champion.command()
def bunny_bop_v1_habits(
    out: Out,
    games: Annotated[int, Option(min=1, max=200_000, help="The number of games to count.")] = 8000,
    seed: Seed = 0,
) -> None:
    """Fit the opponent models of the bunny-bop-v1 champion, by counting players' moves."""
    from rainbow_training.champions.bunny_bop_v1.habits import train_habits

    train_habits(Job([out], seed, typer.echo), games)


@train_champion.command()
def celestial_rainbows(
    out: Out,
    minutes: Annotated[float, Option(help="Train for this many minutes.")] = 60,
    seed: Seed = 0,
    device: Annotated[str, Option(help="Where to train: cpu, cuda or cuda:N.")] = "cpu",
    threads: Annotated[
        int, Option(min=1, max=256, help="The number of threads that play. One more learns.")
    ] = 1,
    games_per_thread: Annotated[
        int, Option(min=1, max=65536, help="The number of games that each thread plays at once.")
    ] = 256,
    batch_size: Annotated[int, Option(min=1, help="The most moves in one update.")] = 512,
    learning_rate: Annotated[
        Schedule, Option(help="The learning rate at the start and at the end.")
    ] = (1e-3, 2e-5),
    noise: Annotated[
        Schedule, Option(help="The exploration noise, in rainbows, at the start and at the end.")
    ] = (0.02, 0.004),
    karma_bonus: Annotated[
        Schedule,
        Option(
            help="The bonus for clearing a row, at the start and at the end. A negative one is "
            "charged for every Good Karma."
        ),
    ] = (0.0, 0.0),
    decay: Annotated[float, Option(help="The lambda of TD(lambda).")] = 0.75,
    start: Annotated[Path | None, Option(help="A weights file to start from.")] = None,
    cheating: Annotated[bool, Option(help="See every card: train the cheating oracle.")] = False,
) -> None:
    """Train the value network of the Celestial Rainbows champion."""
    require_training()
    from rainbow_training.champions.celestial_rainbows_v0.champion import Settings, train_values

    schedules = learning_rate, noise, karma_bonus
    settings = Settings(
        minutes, device, threads, games_per_thread, batch_size, *schedules, decay, cheating
    )
    train_values(Job([out], seed, typer.echo, Network.load(start) if start else None), settings)
