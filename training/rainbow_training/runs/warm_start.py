"""The network that a run starts from, and the settings that its shape decides."""

import warnings
from pathlib import Path
from typing import Any

from rainbow_agents.benchmarks.held_out_guard import refuse_held_out
from rainbow_agents.loading import load_policy
from rainbow_agents.networks.weights import ONNX, Network
from rainbow_agents.policies.names import policy_file
from rainbow_agents.policies.translation import unwrapped
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.errors import InputError
from rainbow_training.runs.users_code import already_imported


def network_named(name: str, spec: GameSpec, options: BaseOptions) -> Network:
    network = _behind(name, spec, options)
    if network is None or network.kind != "policy":
        raise InputError(
            f"{name} is no policy network to start from; name one, or give it as the teacher"
        )
    if network.game != spec.id:
        raise InputError(f"{name} was trained on {network.game}, and this is {spec.id}")
    if network.inputs:
        raise InputError(
            f"{name} reads normalized or stacked observations, and a run has neither; "
            "give it as the teacher"
        )
    refuse_held_out(network, name)
    return network


def _behind(name: str, spec: GameSpec, options: BaseOptions) -> Network | None:
    with warnings.catch_warnings(action="ignore"):  # of other options, which a start may well have
        try:
            policy = unwrapped(load_policy(name, spec.id, **options.to_dict()))
        except InputError:
            path = Path(name).expanduser()
            if not path.exists():
                raise
            return Network.load(policy_file(path))
    refuse_held_out(policy, name)  # before it is advised as a teacher
    network = getattr(policy, "network", None)
    return network if isinstance(network, Network) else None


def settings_of(network: Network) -> dict[str, Any]:
    """A layer of a config."""
    own, gru = network.options, len(network.parts.get("memory.state.weight", ()))
    settings: dict[str, Any] = {"recurrent": True, "state_size": gru} if gru else {}
    settings["options"] = {"pad_to": own.get("pad_to", "none")}
    additions = find_game(network.game).options_type.additions
    settings["options"] |= {name: own.get(name, 0) for name in additions}
    if network.architecture == ONNX:
        return settings
    arrays, prefix = network.tensors(), "" if network.architecture == "mlp" else "trunk."
    widths: list[int] = []
    while (name := f"{prefix}{len(widths)}.bias") in arrays:
        widths.append(len(arrays[name]))
    settings |= {"network": network.architecture, "activation": network.activation}
    return settings | {"hidden": widths if prefix else widths[:-1]}


def class_of(network: Network, name: str) -> str:
    """The `module:name` of a user's network. A weights file never has a module imported."""
    config = network.notes.get("config")
    path = str(config.get("network", "")) if isinstance(config, dict) else ""
    if isinstance(found := already_imported(path), type) and hasattr(found, "forward"):
        return path
    example = f", as in --set network={path}" if ":" in path and path.isprintable() else ""
    raise InputError(f"{name} holds a network of your own; name its class too{example}")
