"""Any `RainbowPolicy` as an ONNX graph that a weights file carries."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from rainbow_agents.networks.inputs import memory_size, prepared
from rainbow_agents.networks.tensors import MAX_BYTES
from rainbow_agents.networks.weights import ONNX, Network
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.trial import trial_inputs
from rainbow_envs.support.errors import InputError
from rainbow_training.errors import DivergedError
from rainbow_training.torch_modules.custom import one_line
from rainbow_training.torch_modules.memory import Past
from rainbow_training.torch_modules.onnx_graph import OnnxGraph

_TRACED_ROWS = 64  # which the graph takes at a time, if the module asks for `len` of its input
_CHECKED_STEPS = 3  # so that what it remembers is checked too

_traces: WeakKeyDictionary[nn.Module, OnnxGraph] = WeakKeyDictionary()


class _OneSeat(nn.Module):
    """One step of a policy, with a row for each seat."""

    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        observations, *memory = inputs
        if not memory:
            return tuple(self.policy.outputs(observations))
        seats = torch.zeros_like(observations[None, :, 0], dtype=torch.long)
        past = Past(memory[0][:, None], seats, seats != 0)
        return *self.policy.outputs(observations, past), past.states[:, 0]


def carried_in_onnx(policy: Any, network: Network) -> Network:
    """`network`, with the policy's weights as they are now, checked to play as the policy does."""
    weights = {
        name: weight.detach().cpu().clone()
        for name, weight in policy.state_dict().items()
        if not name.startswith("critic.")
    }
    parts = {name: weight.numpy() for name, weight in weights.items()}
    network = replace(network, architecture=ONNX, layers=[], parts=parts)
    if 2 * sum(part.nbytes for part in parts.values()) > MAX_BYTES:
        raise InputError(f"the network's file would be over {MAX_BYTES >> 20} MB; make it smaller")
    was_training, device = policy.training, policy.device
    try:
        seat = _OneSeat(policy).eval()
        # A trace goes stale if the module changes anything but its state_dict.
        for is_new in (policy not in _traces, True):
            if is_new:
                _traces[policy] = _traced(seat, device)
            network.graph = _traces[policy].serialized({f"policy.{k}": weights[k] for k in weights})
            if not (fault := _difference(seat, network, device)):
                return network
            if is_new:
                break
        raise InputError(fault)
    except InputError as error:
        name = type(getattr(policy, "body", policy)).__name__
        raise InputError(f"{name} cannot be stored as ONNX: {error}") from error.__cause__
    finally:
        policy.train(was_training)


def _traced(seat: _OneSeat, device: torch.device) -> OnnxGraph:
    sizes = {
        "observation": seat.policy.observation_space.shape[0],
        "memory": seat.policy.state_size,
    }
    inputs = {name: torch.zeros(_TRACED_ROWS, n, device=device) for name, n in sizes.items() if n}
    return OnnxGraph(seat, inputs, ["logits", "value", "next_memory"][: 1 + len(inputs)])


def _difference(seat: _OneSeat, network: Network, device: torch.device) -> str:
    """Empty if the graph gives the module's logits, and each row's are its own."""
    label = Label.of(network)
    seen, masks = trial_inputs(label.spec, label.options)
    frames = np.zeros((len(seen), memory_size(network.inputs)), np.float32)
    inputs, legal = prepared(network.inputs, seen, frames)[0].astype(np.float32), masks != 0
    state = np.zeros((len(seen), network.state_size), np.float32)
    memory = [torch.tensor(state, device=device)] if network.state_size else []
    for _ in range(_CHECKED_STEPS):
        with torch.no_grad():
            logits, _, *memory = seat(torch.tensor(inputs, device=device), *memory)
        try:  # in two parts, since a row's logits must not depend on the others
            halves = [network.forward(inputs[rows], state[rows]) for rows in np.s_[:1, 1:]]
        except Exception as error:  # ONNX Runtime's errors have no common base
            return f"its graph {one_line(error)}"
        found, state = map(np.concatenate, zip(*halves, strict=True))
        wanted = logits.numpy(force=True)[legal]
        if not np.isfinite(wanted).all():
            raise DivergedError(
                "the network's logits hold NaN or infinity; look for a log or a 0 / 0"
            )
        if not np.allclose(found[legal], wanted, rtol=0, atol=1e-5 + 1e-3 * np.abs(wanted).max()):
            return (
                "its graph gives other logits than it does. In eval mode its outputs must depend "
                "only on that row's inputs, with no random numbers and no state of its own"
            )
    return ""
