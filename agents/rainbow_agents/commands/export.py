"""`rainbow export`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from rainbow_agents.commands.flags import (
    GAME_HELP,
    GameOptions,
    Players,
    game_options,
    point_to_newest,
)
from rainbow_agents.loading import load_policy
from rainbow_agents.networks.weights import MAX_TEMPERATURE, Network
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.names import policy_file
from rainbow_agents.policies.network import NetworkPolicy
from rainbow_agents.policies.translation import unwrapped
from rainbow_envs.core.catalog import find_game
from rainbow_envs.seating.policy import Pool
from rainbow_envs.support.checks import number, shown
from rainbow_envs.support.errors import InputError, prefix_errors
from rainbow_envs.support.outputs import output

if TYPE_CHECKING:
    from onnx import ModelProto


def export(
    policy: Annotated[
        str,
        Argument(
            help="The network: a run folder, a weights file or a built-in name. An ONNX file is "
            "copied, and labelled with its game and options."
        ),
    ],
    file: Annotated[Path, Argument(metavar="FILE.onnx", help="The file to write.")],
    game: Annotated[
        str | None,
        Option(
            help=f"{GAME_HELP} It is needed only if POLICY does not name one.",
            callback=point_to_newest,
        ),
    ] = None,
    players: Players = None,
    option: GameOptions = None,
    temperature: Annotated[
        float | None,
        Option(
            help="The softmax temperature at which it samples its actions.",
            show_default="the policy's own",
        ),
    ] = None,
) -> None:
    """Export a network as ONNX, with inputs observation and action_mask, and output logits."""
    from rainbow_agents.networks.onnx_runtime import OnnxScorer  # needs the extra
    from rainbow_agents.onnx.files import write_model
    from rainbow_agents.onnx.playing import policy_of

    file, options = file.expanduser(), game_options(players, option)
    if temperature is not None:
        temperature = number(temperature, "--temperature", 0, MAX_TEMPERATURE)
    with output(file.parent, file.name, flag="FILE.onnx") as drafts:
        if file.suffix.lower() != ".onnx":
            raise InputError(f"{file} would not be read as ONNX: end its name with .onnx")
        source = Path(policy).expanduser()
        is_onnx = source.suffix.lower() == ".onnx" and not source.is_dir()
        model, label = (_relabelled if is_onnx else _converted)(policy, game, options)
        label = label if temperature is None else replace(label, temperature=temperature)
        with prefix_errors(f"cannot export {policy}"):
            policy_of(policy, OnnxScorer(model), label)
        write_model(drafts / file.name, model, label)
    typer.echo(f"Wrote {file}, for {label.tables}")
    for remark in label.remarks:
        typer.echo(f"note: {policy} {remark}", err=True)


def _relabelled(name: str, game: str | None, options: dict[str, Any]) -> tuple["ModelProto", Label]:
    from rainbow_agents.onnx.files import label_of, read_model

    model = read_model(Path(name).expanduser())
    with prefix_errors(f"cannot label {name}"):
        label = label_of(model)
        if label is None and game is None:
            raise InputError("it does not say what it plays; give --game")
        label = label or Label(find_game(game), {})
        if game is not None and (named := find_game(game)) is not label.spec:
            raise InputError(f"it is labelled for {label.spec.id}, and --game is {named.id}")
    return model, replace(label, stated=label.stated | options)


def _converted(name: str, game: str | None, options: dict[str, Any]) -> tuple["ModelProto", Label]:
    from rainbow_agents.benchmarks.held_out_guard import refuse_held_out
    from rainbow_agents.onnx.exporting import model_of

    path = Path(name).expanduser()
    if (file := policy_file(path)).is_file() and path.suffix != ".zip":
        if options:
            raise InputError(f"{name} has its own options; leave out --players and --option")
        stored = Network.load(file)
        game = game or stored.game
        options = stored.options if find_game(game).id == stored.game else {}
    elif game is not None and options.keys() - {"num_players"}:
        raise InputError(f"{name} has its own options; leave out --option")
    if game is None:
        raise InputError(
            f"{shown(name)} is not a run folder or a weights file; for a built-in, give --game"
        )
    policy = unwrapped(load_policy(name, game, **options))
    if isinstance(policy, Pool):
        raise policy.refusal()
    if not isinstance(policy, NetworkPolicy) or policy.label is None:
        raise InputError(
            f"{name} does not play by a policy network of ours, so there is none to export; "
            "rainbow collect can record it, for a network to imitate"
        )
    refuse_held_out(policy, name)
    label, mixed = policy.label, policy.network.mixed_options
    stated = {key: value for key, value in label.stated.items() if key not in mixed}
    return model_of(policy.network), replace(label, stated=stated)
