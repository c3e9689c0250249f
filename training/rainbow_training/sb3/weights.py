"""Between a torch policy's weights and a `Network`'s arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rainbow_agents.networks.tensors import Tensors
from rainbow_agents.networks.weights import ONNX, Network
from rainbow_envs.support.errors import InputError
from rainbow_training.sb3.extractors import Scaled

_OPTIONAL = ("memory.", "value.")  # a network may have neither
_READ_OBSERVATIONS = ("0.weight", "value.0.weight", "trunk.0.weight")


def tensors_of(policy: Any, with_value: bool) -> Tensors:
    """Copies, under the names that `Network.take_up` reads. An "mlp" may leave its critic out."""
    return {
        name: (weight.T * scale if _is_matrix(name, weight) else weight).cpu().numpy().copy()
        for name, weight, scale in _named(policy, with_value)
    }


def start_from(policy: Any, network: Network) -> None:
    """Give the policy the network's weights. A memory or inputs that it lacks begin silent."""
    if network.architecture == ONNX:
        return _load_module(policy, network)
    arrays = _widened(network, policy)
    for name, weight, scale in _named(policy, with_value=True):
        if name not in arrays and name.startswith(_OPTIONAL):
            if name in ("memory.features.weight", "memory.value.weight"):
                weight.zero_()
            continue
        own = weight.T if _is_matrix(name, weight) else weight
        if name not in arrays or arrays[name].shape != own.shape:
            raise InputError(f"start does not fit this run: its {name} must be {tuple(own.shape)}")
        own.copy_(torch.tensor(arrays[name], device=own.device) / scale)
    return None


def _load_module(policy: Any, network: Network) -> None:
    """A user's network, whose weights the file has under torch's names."""
    own = {name: weight for name, weight in policy.state_dict().items() if name.startswith("body.")}
    if any(name.startswith("memory.") for name in network.parts):
        own |= policy.memory.state_dict(prefix="memory.")
    elif policy.memory is not None:
        for layer in (policy.memory.features, policy.memory.value):
            layer.weight.detach().zero_()
    for name in sorted(own.keys() | network.parts.keys()):
        shapes = [
            tuple(each[name].shape) if name in each else "absent" for each in (own, network.parts)
        ]
        if shapes[0] != shapes[1]:
            raise InputError(
                f"start does not fit this network: {name.removeprefix('body.')} is "
                f"{shapes[0]} here, and {shapes[1]} there; give it as the teacher"
            )
        own[name].copy_(torch.tensor(network.parts[name]))


def _widened(network: Network, policy: Any) -> Tensors:
    """The network's arrays, with room for a foresight or a history, which end the observation."""
    arrays, known = network.tensors(), network.num_inputs
    gained = policy.observation_space.shape[0] - known
    for name in arrays.keys() & _READ_OBSERVATIONS:
        arrays[name] = np.insert(arrays[name], [known] * gained, 0, axis=0)
    if "scale" in arrays:
        arrays["scale"] = np.append(arrays["scale"], policy.body.scale[known:].cpu().numpy())
    return arrays


def _is_matrix(name: str, weight: Tensor) -> bool:
    return name.endswith(".weight") and weight.ndim == 2


def _named(policy: Any, with_value: bool) -> Iterator[tuple[str, Tensor, Tensor | int]]:
    """Each weight, and what a file's copy is multiplied by: an "mlp" folds its scale in."""
    if getattr(policy, "memory", None) is not None:
        for name, weight in policy.memory.state_dict(prefix="memory.").items():
            yield name, weight, 1
    if hasattr(policy, "body"):
        for name, weight in policy.body.state_dict().items():
            yield name, weight, 1
        return
    extractor, nets = policy.pi_features_extractor, policy.mlp_extractor
    scale = extractor.scale[:, None] if isinstance(extractor, Scaled) else 1
    stacks = {"": [*nets.policy_net[::2], policy.action_net]}
    if with_value:
        stacks["value."] = [*nets.value_net[::2], policy.value_net]
    for prefix, layers in stacks.items():
        for depth, layer in enumerate(layers):
            yield f"{prefix}{depth}.weight", layer.weight.detach(), 1 if depth else scale
            yield f"{prefix}{depth}.bias", layer.bias.detach(), 1
