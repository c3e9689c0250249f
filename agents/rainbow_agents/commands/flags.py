"""The arguments that several commands share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rainbow_agents.commands.outputs import prints_to_stderr
from rainbow_agents.commands.stopping import unwinding_when_stopped
from rainbow_envs.core.catalog import find_game, newest_version
from rainbow_envs.support.checks import normalized
from rainbow_envs.support.errors import InputError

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


GAME_HELP = "celestial-rainbows, bunny-bop-v1, or bunny-bop for its v0."
GameArgument = Annotated[str, typer.Argument(help=GAME_HELP, callback=point_to_newest)]
Players = Annotated[int | None, typer.Option("--players", help="2 to 8; 4 unless told.")]
GameOptions = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="KEY=VALUE", help="A game option. May be repeated."),
]
Workers = Annotated[int | None, typer.Option(help="Processes to use; every core unless told.")]
RayAddress = Annotated[
    str | None, typer.Option(help="Work on Ray: local, auto, HOST:PORT or ray://HOST:PORT.")
]
POLICY_HELP = "A built-in name, a run folder, a weights or ONNX file, or module:name."


def key_values(pairs: list[str] | None, flag: str) -> dict[str, Any]:
    """`KEY=VALUE` pairs. A value is a number, true, false, a list like `1,2`, or else text."""
    values = {}
    for pair in pairs or []:
        key, has_value, text = pair.partition("=")
        if not has_value:
            raise InputError(f"{flag} takes KEY=VALUE, not {pair!r}")
        if normalized(key) in values:
            raise InputError(f"{flag} gives {normalized(key)} twice; keep one")
        values[normalized(key)] = _value_of(text.strip())
    return values


def _value_of(text: str) -> Any:
    if "," in text or text.startswith("["):
        return [_scalar(part.strip()) for part in text.strip("[]").split(",") if part.strip()]
    return _scalar(text)


def _scalar(text: str) -> Any:
    try:
        return json.loads(text if text.startswith('"') else text.lower())
    except (ValueError, RecursionError):
        return text.strip("'")


def game_options(players: int | None, option: list[str] | None) -> dict[str, Any]:
    options = key_values(option, "--option")
    if players is not None and options.setdefault("num_players", players) != players:
        raise InputError("--players and --option num_players disagree; give one of them")
    return options


@contextmanager
def cluster_at(ray_address: str | None) -> "Iterator[Cluster | None]":
    if ray_address is None:
        yield None
    else:
        from rainbow_agents.cluster import Cluster

        with Cluster(ray_address) as cluster:
            yield cluster


@contextmanager
def runner_for(workers: int | None, ray_address: str | None) -> "Iterator[Runner]":
    from rainbow_agents.cluster import RayRunner
    from rainbow_agents.evaluation.runners import LocalRunner

    if workers is not None and ray_address is not None:
        raise InputError("--ray-address uses the whole cluster; leave out --workers")
    # Policies and Ray may print, and stdout is kept for the results.
    with unwinding_when_stopped(), prints_to_stderr(), cluster_at(ray_address) as cluster:
        yield RayRunner(cluster) if cluster else LocalRunner(workers)
