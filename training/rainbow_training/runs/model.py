"""The model that a run's settings describe, and its state as a checkpoint's arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv
from threadpoolctl import threadpool_limits

from rainbow_agents.networks.tensors import Tensors
from rainbow_agents.networks.weights import ONNX, Network
from rainbow_agents.policies.network import NetworkPolicy
from rainbow_envs.adapters.spaces import box_for
from rainbow_envs.core.house_rules import check_house_rules
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.seating.mixture import Mixture
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_training.ppo.algorithm import RainbowPPO
from rainbow_training.ppo.gpu import device_vec_env, plays_on
from rainbow_training.ppo.optimizers import MuonAndAdam
from rainbow_training.ppo.shaping import Shaping
from rainbow_training.runs.checkpoint import Checkpoint
from rainbow_training.runs.config import Config, changed
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.participants import GameGroup, Participants
from rainbow_training.sb3.extractors import Scaled
from rainbow_training.sb3.multi_table_env import JoinedVecEnv
from rainbow_training.sb3.vec_env import RainbowVecEnv, make_vec_env
from rainbow_training.torch_modules.custom import make_network, memory_size_of
from rainbow_training.torch_modules.global_state import (
    borrowed_globals,
    seed_globals,
    usable_device,
)

_ACTIVATIONS = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}


def make_env(
    config: Config, groups: Sequence[GameGroup], past: Sequence[Policy], device: str
) -> VecEnv:
    def part(group: GameGroup) -> RainbowVecEnv:
        game, options = config.spec.id, group.options.to_dict()
        if config.can_stay_on_gpu and plays_on(device):
            return device_vec_env(game, group.num_envs, device, options)
        weighted = [*group.others, *((policy, 1.0) for policy in past)]
        others: Any = [policy for policy, _ in weighted] or None
        if any(weight != 1 for _, weight in weighted):
            others = Mixture.of(others, [weight for _, weight in weighted])
        return make_vec_env(game, group.num_envs, others=others, **options)

    env = JoinedVecEnv([*map(part, groups)]) if len(groups) > 1 else part(groups[0])
    # Nothing here normalizes, so the rollout can keep a byte for each entry.
    env.observation_space = box_for(config.spec.encoding(config.options).observation)
    return env


def blank_snapshots(
    config: Config, participants: Participants
) -> tuple[list[Network], list[Policy]]:
    """Networks with no weights yet, and their policies: the model needs its env first."""
    blank = Network([], "policy", config.spec.id, config.options.to_dict(), [], config.activation)
    blank.architecture = ONNX if config.has_own_network else config.network
    memory_size = config.state_size * config.recurrent
    if config.has_own_network and config.snapshots:
        module = make_network(participants.network, config.spec.encoding(config.options))
        memory_size = memory_size_of(module) or memory_size
    networks = [replace(blank) for _ in range(config.snapshots)]
    policies = [NetworkPolicy(network, temperature=1) for network in networks]
    for policy in policies:
        policy.memory_size = memory_size
    return networks, [*policies]


def make_model(config: Config, participants: Participants, env: VecEnv, device: str) -> RainbowPPO:
    policy: dict[str, Any] = {"optimizer_kwargs": {"eps": 1e-5, "fused": True}}
    if config.network == "mlp":
        policy["features_extractor_class"] = Scaled
    if config.recurrent:
        policy["state_size"] = config.state_size
    if config.optimizer == "muon":
        policy["optimizer_class"] = MuonAndAdam
        policy["optimizer_kwargs"]["ratio"] = config.muon_ratio
        if config.has_own_network:
            policy["optimizer_kwargs"]["head_sizes"] = 1, spaces.flatdim(env.action_space)
    own = {"network": participants.network, "critic": config.critic}
    model: RainbowPPO = _made(RainbowPPO, config, env, policy, device=device, **own)
    names = "floor_coef", "value_lambda", "skip_forced", "temperature", "restless"
    for name in (*names, "cuda_graphs", "bfloat16", "cpu_bfloat16"):
        setattr(model, name, getattr(config, name))
    model.shaping = Shaping(config.idle_cost, config.truncation_cost, {}, participants.shaping)
    return model


def _made(kind: Any, config: Config, env: VecEnv, policy: dict[str, Any], **more: Any) -> Any:
    if not config.has_own_network:
        policy |= {"net_arch": [*config.hidden], "activation_fn": _ACTIVATIONS[config.activation]}
    names = "learning_rate", "n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda"
    for name in (*names, "clip_range", "ent_coef", "vf_coef", "max_grad_norm"):
        more[name] = getattr(config, name)
    seed_globals(derive_seed("weights", config.seed) % 2**32, more["device"])
    torch.set_num_threads(1)  # once it has been set, threadpoolctl no longer holds MKL to one
    with threadpool_limits(1):
        return kind("MlpPolicy", env, policy_kwargs=policy, **more)


def arrays_of(model: MaskablePPO, snapshots: Sequence[Network]) -> Tensors:
    tensors = {f"policy/{name}": value for name, value in model.policy.state_dict().items()}
    for index, moments in model.policy.optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    for index, network in enumerate(snapshots):
        arrays |= network.tensors(f"snapshot/{index}/")
    return arrays


def restore(
    path: Path, checkpoint: Checkpoint, model: MaskablePPO, snapshots: Sequence[Network]
) -> None:
    """Every shape is checked first: a fused optimizer would write outside a wrong one."""
    arrays, policy = checkpoint.arrays, model.policy
    if checkpoint.state.steps and isinstance(model, RainbowPPO):
        weights = (each for group in policy.optimizer.param_groups for each in group["params"])
        for index, weight in enumerate(weights):
            # A user's network may have frozen weights, which the optimizer has never seen.
            if policy.architecture != ONNX or f"optimizer/{index}/step" in arrays:
                weight.grad = torch.zeros_like(weight)
        policy.optimizer.step()  # shows what state it keeps
    for name, own in arrays_of(model, snapshots).items():
        found = arrays.get(name, np.empty(0, object))
        if found.dtype != own.dtype or (found.shape != own.shape and not name.endswith("/graph")):
            wanted = f"{name} must be {own.shape}"
            raise InputError(f"{path} does not fit the run's config.toml: {wanted}")
        if name.endswith("/step") and arrays[name] < 1:
            raise InputError(f"{path} is damaged: {name} is {arrays[name]}; restore a copy")

    policy.load_state_dict({k: torch.tensor(arrays[f"policy/{k}"]) for k in policy.state_dict()})
    saved = policy.optimizer.state_dict()
    saved["state"] = {
        index: {part: torch.tensor(arrays[f"optimizer/{index}/{part}"]) for part in moments}
        for index, moments in saved["state"].items()
    }
    policy.optimizer.load_state_dict(saved)
    for index, network in enumerate(snapshots):
        network.take_up(arrays, f"snapshot/{index}/")
    model.num_timesteps, model._n_updates = checkpoint.state.steps, checkpoint.state.updates


def load_model(run: PathLike, **settings: Any) -> MaskablePPO:
    """Load a run's last checkpoint as an SB3 model.

    Args:
        **settings: A `network`, `shaping` or `others` that the run cannot import, as in `resume`.

    Returns:
        A plain MaskablePPO, which needs none of our classes, for an `"mlp"` that is not recurrent
        and has the usual critic. Any other network gives a `RainbowPPO`.
    """
    folder = RunFolder(Path(run))
    config = changed(folder.read_config(), settings)
    if (checkpoint := folder.read_checkpoint(config)) is None:
        raise InputError(f"{run} has no checkpoint yet; resume it first")
    check_house_rules(checkpoint.house_rules, config.spec, config.options, f"the run {run}")
    config = replace(config, teacher=None)
    try:
        participants = Participants.of(config, 1, folder.policy_files())
    except InputError as error:
        config = replace(config, others=(), shaping=None)
        participants = Participants.of(config, 1)
        fate = "The model is whole, but would go on learning with no others and no shaping"
        warnings.warn(f"{error}. {fate}", stacklevel=2)
    participants.warn_of_changes(folder.read_about() or {})
    env, device = make_env(config, participants.tables, (), "cpu"), usable_device(config.device)
    env.seed(derive_seed("training", config.seed, checkpoint.state.steps))
    is_plain = (config.network, config.recurrent, config.critic) == ("mlp", False, "observation")
    with borrowed_globals(device):
        model: MaskablePPO = (
            _made(MaskablePPO, config, env, {}, device=device)
            if is_plain
            else make_model(config, participants, env, device)
        )
    restore(folder.checkpoint, checkpoint, model, ())
    if config.restless or config.temperature:  # for `as_policy` and `export_policy`
        vars(model).update(temperature=config.temperature, restless=config.restless)
    if is_plain:  # it reads unscaled inputs, and so has no use for the optimizer's moments
        assert isinstance(env.observation_space, spaces.Box)
        scale = Scaled(env.observation_space).scale.to(model.device)
        extractor: Any = model.policy.mlp_extractor
        with torch.no_grad():
            for net in (extractor.policy_net, extractor.value_net):
                net[0].weight *= scale
    return model
