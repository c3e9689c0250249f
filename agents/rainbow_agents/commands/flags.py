"""The arguments that several commands share."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rainbow_agents.commands.streams import prints_to_stderr
from rainbow_envs.core.catalog import find_game, newest_version
from rainbow_envs.support.checks import normalized
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.key_values import key_values
from rainbow_envs.support.signals import unwinding_when_stopped

if TYPE_CHECKING:
    from rainbow_agents.cluster import Cluster
    from rainbow_agents.evaluation.runners import Runner


def point_to_newest(game: str | None) -> str | None:
    """A name without a version stays with `_v0`, which whoever typed it may not expect."""
    if game is not None:
        spec = find_game(game)
        if normalized(game) == spec.name and (newest := newest_version(spec)) is not spec:
            typer.echo(
                f"note: {spec.command_name} is {spec.id}; for new work use {newest.command_name}",
                err=True,
            )
    return game


GAME_HELP = "The game: celestial-rainbows, bunny-bop-v1, or bunny-bop for its v0."
GameArgument = Annotated[str, typer.Argument(help=GAME_HELP, callback=point_to_newest)]
Players = Annotated[
    int | None,
    typer.Option("--players", help="The number of players, from 2 to 8.", show_default="4"),
]
GameOptions = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="KEY=VALUE", help="Set a game option. May be repeated."),
]
Workers = Annotated[
    int | None,
    typer.Option(help="The number of processes that play the games.", show_default="every core"),
]
RayAddress = Annotated[
    str | None,
    typer.Option(help="Run on a Ray cluster: local, auto, HOST:PORT or ray://HOST:PORT."),
]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print the results as JSON, and nothing else.")
]
POLICY_HELP = (
    "A policy is a built-in name, a run folder, a weights or ONNX file, or module:name. "
    "@N after a network adds a search."
)


def game_options(players: int | None, option: list[str] | None) -> dict[str, Any]:
    options = key_values(option, "--option")
    if players is not None and options.setdefault("num_players", players) != players:
        raise InputError("--players and --option num_players disagree; give one of them")
    return options


def cluster_at(ray_address: str | None) -> "AbstractContextManager[Cluster | None]":
    if ray_address is None:
        return nullcontext()
    from rainbow_agents.cluster import Cluster

    return Cluster(ray_address)


@contextmanager
def runner_for(workers: int | None, ray_address: str | None) -> "Iterator[Runner]":
    from rainbow_agents.cluster import RayRunner
    from rainbow_agents.evaluation.runners import LocalRunner

    if workers is not None and ray_address is not None:
        raise InputError("--ray-address uses the whole cluster; leave out --workers")
    # Policies and Ray may print, and stdout is kept for the results.
    with unwinding_when_stopped(), prints_to_stderr(), cluster_at(ray_address) as cluster:
        yield RayRunner(cluster) if cluster else LocalRunner(workers)
