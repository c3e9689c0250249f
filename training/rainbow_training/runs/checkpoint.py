"""A run's whole state in one safetensors file. SB3's own format is a pickle, so it is not used."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import MaskablePPO

from rainbow_agents.networks.weights import Network, layers_in, read_tensors, write_tensors
from rainbow_envs.support.checks import format_version
from rainbow_envs.support.errors import InputError

VERSION = 1


@dataclass
class RunState:
    steps: int = 0
    seconds: float = 0.0
    updates: int = 0
    snapshots_taken: int = 0
    evaluations_due: int = 0  # how many of the run's evaluations have come round
    history: list[dict[str, float]] = field(default_factory=list)  # one row an evaluation


def save_checkpoint(
    path: Path, model: MaskablePPO, state: RunState, snapshots: Sequence[Network]
) -> None:
    tensors = {f"policy/{name}": value for name, value in model.policy.state_dict().items()}
    for index, moments in model.policy.optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    for index, network in enumerate(snapshots):
        arrays |= network.tensors(f"snapshot/{index}/")
    write_tensors(path, arrays, {"version": VERSION, "kind": "checkpoint", "run": asdict(state)})


def restore_checkpoint(
    path: Path, model: MaskablePPO, snapshots: Sequence[Network] = (), with_optimizer: bool = True
) -> RunState:
    arrays, header = read_tensors(path)
    try:
        format_version(header["version"], "the checkpoint", VERSION)
        state = RunState(**header["run"])
        weights: dict[str, torch.Tensor] = {}
        moments: dict[int, dict[str, Any]] = {}
        for name, array in arrays.items():
            part, *keys = name.split("/")
            if part == "policy":
                weights[keys[0]] = torch.tensor(array)
            elif part == "optimizer":
                moments.setdefault(int(keys[0]), {})[keys[1]] = torch.tensor(array)
        model.policy.load_state_dict(weights)
        if with_optimizer:
            optimizer = model.policy.optimizer
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        for index, network in enumerate(snapshots):
            network.layers = layers_in(arrays, f"snapshot/{index}/")
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"{path} does not fit the run's config.toml: {reason}") from None
    model.num_timesteps, model._n_updates = state.steps, state.updates
    return state
