"""From `RainbowPPO`'s own arguments to its policy's, each of which takes effect or is refused."""

from typing import Any

from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from rainbow_envs.support.checks import choice, flag, normalized
from rainbow_envs.support.errors import InputError
from rainbow_training.ppo.policy import CRITICS
from rainbow_training.sb3.multi_table_env import parts_of
from rainbow_training.torch_modules.custom import NetworkFactory

_STATE_SIZE = 64
#: What only "mlp" reads, each with the value that says what our other networks do anyway.
_FOR_MLP = {
    "activation_fn": nn.ReLU,
    "ortho_init": True,
    "features_extractor_class": FlattenExtractor,
    "features_extractor_kwargs": None,
    "share_features_extractor": True,
}


def policy_arguments(
    given: dict[str, Any],
    env: VecEnv | None,
    architecture: str,
    network: NetworkFactory | str | None,
    recurrent: bool,
    critic: str,
) -> dict[str, Any]:
    """Those that are at their defaults stay out, so that MaskablePPO can load a plain model."""
    if isinstance(network, nn.Module):
        raise InputError("network takes a module's class, not a module: each seed makes its own")
    if network is not None and architecture != "mlp":
        raise InputError("give network or architecture, and not both")
    own: dict[str, Any] = {"network": network} if callable(network) else {}
    if not own and (name := architecture if network is None else network) != "mlp":
        own["architecture"] = name
    if flag(recurrent, "recurrent"):
        own["state_size"] = given.get("state_size", _STATE_SIZE)
    if choice(critic, "critic", CRITICS) != CRITICS[0]:
        own["critic"] = critic
    for key in own.keys() & given.keys():
        if own[key] != given[key]:
            raise InputError(f"{key} is given twice, with different values; keep one")
    arguments = own | given
    if arguments.keys() & {"network", "architecture", "critic", "state_size"}:
        for part in parts_of(env and env.unwrapped)[:1]:
            arguments.setdefault("encoding", part.batch.encoding)
    _refuse_unread(arguments)
    return arguments


def _refuse_unread(arguments: dict[str, Any]) -> None:
    name, widths = arguments.get("architecture", "mlp"), arguments.get("net_arch")
    if "network" in arguments:
        reader, unread = "your network", arguments.keys() & {*_FOR_MLP, "net_arch"}
    elif isinstance(name, str) and normalized(name) != "mlp":
        reader = f'the architecture "{name}"'
        unread = {key for key, usual in _FOR_MLP.items() if arguments.get(key, usual) != usual}
        if isinstance(widths, dict) and widths.get("vf", widths.get("pi")) != widths.get("pi"):
            raise InputError(f"{reader} has one trunk for policy and value; make net_arch a list")
    else:
        return
    if unread:
        keys = ", ".join(sorted(unread))
        raise InputError(f'{reader} would ignore the policy_kwargs {keys}; they are for "mlp"')
