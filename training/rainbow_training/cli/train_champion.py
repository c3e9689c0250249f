"""`rainbow train-champion`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from rainbow_agents.networks.weights import Network
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.outputs import write_atomically
from rainbow_training.extra import require_training
from rainbow_training.runs.command_line import command_line

Schedule = tuple[float, float]
Out = Annotated[Path, typer.Argument(help="The safetensors file to write.")]
Seed = Annotated[int, Option(min=0, max=2**32)]


def _plain(word: str) -> str:
    return word.lower().replace("_", "-").removesuffix("-v0")


train_champion = typer.Typer(
    help="Train a champion's weights.",
    no_args_is_help=True,
    context_settings={"token_normalize_func": _plain},
)


def _check_writable(out: Path) -> None:
    """Before the training, which would be lost."""
    if out.exists():
        raise InputError(f"{out} exists; name a new file")
    write_atomically(out, b"")
    out.unlink()


def _notes(start: Network | None = None) -> dict[str, Any]:
    earlier = start.notes.get("commands", []) if start else []
    return {"commands": [*earlier, command_line()]}


@train_champion.command()
def bunny_bop(
    out: Out,
    games: Annotated[int, Option(min=10, max=1_000_000, help="Each takes 15 KB.")] = 100_000,
    seed: Seed = 0,
) -> None:
    """Train the network that judges the leaves of the Bunny Bop champion's search."""
    require_training()
    from rainbow_training.champions.bunny_bop_v0.champion import train_values

    _check_writable(out)
    train_values(out, games, seed, _notes(), typer.echo)


@train_champion.command()
def bunny_bop_v1(
    expert: Annotated[Path, typer.Argument(help="The policy network to write.")],
    judge: Annotated[Path, typer.Argument(help="The search's value network to write.")],
    ticks: Annotated[int, Option(min=1, help="Of 1,400 games at once.")] = 30_000,
    seed: Seed = 0,
) -> None:
    """Train the expert of bunny-bop-v1, and the network that judges its search's leaves."""
    require_training()
    from rainbow_training.champions.bunny_bop_v1.expert import train_expert

    if expert.resolve() == judge.resolve():
        raise InputError("the expert and the judge need a file each; name two")
    _check_writable(expert)
    _check_writable(judge)
    train_expert(expert, judge, ticks, seed, _notes(), typer.echo)


@train_champion.command()
def bunny_bop_v1_habits(
    out: Out, games: Annotated[int, Option(min=1, max=200_000)] = 8000, seed: Seed = 0
) -> None:
    """Count the habits of the players that the search of bunny-bop-v1 knows."""
    from rainbow_training.champions.bunny_bop_v1.habits import train_habits

    _check_writable(out)
    train_habits(out, games, seed, _notes())


@train_champion.command()
def celestial_rainbows(
    out: Out,
    minutes: float = 60,
    seed: Seed = 0,
    device: str = "cpu",
    threads: Annotated[int, Option(min=1, max=256, help="Threads that play.")] = 1,
    games_per_thread: Annotated[int, Option(min=1, max=65536)] = 256,
    batch_size: Annotated[int, Option(min=1)] = 512,
    learning_rate: Annotated[Schedule, Option(help="First and last.")] = (1e-3, 2e-5),
    noise: Annotated[Schedule, Option(help="Exploration in rainbows.")] = (0.02, 0.004),
    karma_bonus: Annotated[
        Schedule, Option(help="Paid for clearing a row; if negative, charged for every karma.")
    ] = (0.0, 0.0),
    decay: Annotated[float, Option(help="The lambda of TD(lambda).")] = 0.75,
    start: Annotated[Path | None, Option(help="Weights to carry on from.")] = None,
    cheating: Annotated[bool, Option(help="See every card: train the cheating oracle.")] = False,
) -> None:
    """Train the value network of the Celestial Rainbows champion."""
    require_training()
    from rainbow_training.champions.celestial_rainbows_v0.champion import Settings, train_values

    network = None if start is None else Network.load(start)
    settings = Settings(
        *(minutes, seed, device, threads, games_per_thread, batch_size),
        *(learning_rate, noise, karma_bonus, decay, cheating),
    )
    _check_writable(out)
    train_values(settings, out, network, _notes(network), typer.echo)
