"""The model that a run's settings describe, and its state as a checkpoint's arrays."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv
from threadpoolctl import threadpool_limits

from rainbow_agents.networks.tensors import Tensors
from rainbow_agents.networks.weights import Network
from rainbow_envs.adapters.spaces import box_for
from rainbow_envs.core.house_rules import check_house_rules
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_training.ppo.algorithm import RainbowPPO
from rainbow_training.ppo.gpu import device_vec_env, plays_on
from rainbow_training.ppo.optimizers import MuonAndAdam
from rainbow_training.ppo.policy import Scaled
from rainbow_training.ppo.shaping import Shaping
from rainbow_training.runs.checkpoint import Checkpoint
from rainbow_training.runs.config import Config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.participants import Company, Table
from rainbow_training.sb3.multi_table_env import JoinedVecEnv
from rainbow_training.sb3.vec_env import RainbowVecEnv, make_vec_env
from rainbow_training.torch_modules.global_state import borrowed_globals, seed_globals

_ACTIVATIONS = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}


def make_env(
    config: Config, tables: Sequence[Table], past: Sequence[Policy], device: str
) -> VecEnv:
    """Other seats and teachers are asked on the host, so only self-play stays on a GPU."""

    def part(table: Table) -> RainbowVecEnv:
        game, options = config.spec.id, table.options.to_dict()
        if config.is_self_play and not config.teacher and plays_on(device):
            return device_vec_env(game, table.num_envs, device, options)
        return make_vec_env(game, table.num_envs, others=[*table.others, *past] or None, **options)

    env = JoinedVecEnv([*map(part, tables)]) if len(tables) > 1 else part(tables[0])
    # Nothing here normalizes, so the rollout can keep a byte for each entry.
    env.observation_space = box_for(config.spec.encoding(config.options).observation)
    return env


def make_model(config: Config, env: VecEnv) -> RainbowPPO:
    network: dict[str, Any] = {"optimizer_kwargs": {"eps": 1e-5, "fused": True}}
    if config.architecture == "mlp":
        network["features_extractor_class"] = Scaled
    if config.recurrent:
        network["state_size"] = config.state_size
    if config.optimizer == "muon":
        network["optimizer_class"] = MuonAndAdam
        network["optimizer_kwargs"]["ratio"] = config.muon_ratio
    shape = {"architecture": config.architecture, "recurrent": config.recurrent}
    model: RainbowPPO = _made(RainbowPPO, config, env, network, **shape)
    model.floor_coef, model.value_lambda = config.floor_coef, config.value_lambda
    model.shaping = Shaping(config.idle_cost, config.truncation_cost)
    return model


def _made(kind: Any, config: Config, env: VecEnv, network: dict[str, Any], **more: Any) -> Any:
    shape = {"net_arch": list(config.hidden), "activation_fn": _ACTIVATIONS[config.activation]}
    names = "learning_rate", "n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "device"
    for name in (*names, "clip_range", "ent_coef", "vf_coef", "max_grad_norm"):
        more[name] = getattr(config, name)
    seed_globals(derive_seed("weights", config.seed) % 2**32, config.device)
    with threadpool_limits(1):
        return kind("MlpPolicy", env, policy_kwargs=shape | network, **more)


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
        for weight in policy.parameters():
            weight.grad = torch.zeros_like(weight)
        policy.optimizer.step()  # shows what state it keeps
    for name, own in arrays_of(model, snapshots).items():
        if name not in arrays or (arrays[name].shape, arrays[name].dtype) != (own.shape, own.dtype):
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


def load_model(run: PathLike) -> MaskablePPO:
    """A run's last checkpoint as an SB3 model.

    An "mlp" with no memory is a plain MaskablePPO, which needs none of our classes. Any other
    network is a `RainbowPPO`.
    """
    folder = RunFolder(Path(run))
    config = folder.read_config()
    if (checkpoint := folder.read_checkpoint(config)) is None:
        raise InputError(f"{run} has no checkpoint yet; resume it first")
    check_house_rules(checkpoint.house_rules, config.spec, config.options, f"the run {run}")
    env = make_env(config, Company.of(config.untaught(), has_begun=True).tables, (), "cpu")
    env.seed(derive_seed("training", config.seed, checkpoint.state.steps))
    is_plain = config.architecture == "mlp" and not config.recurrent
    with borrowed_globals(config.device):
        model: MaskablePPO = (
            _made(MaskablePPO, config, env, {}) if is_plain else make_model(config, env)
        )
    restore(folder.checkpoint, checkpoint, model, ())
    if config.restless or not is_plain:  # for `as_policy` and `export_policy`
        vars(model).update(temperature=config.temperature, restless=config.restless)
    if is_plain:  # it reads unscaled inputs, and so has no use for the optimizer's moments
        assert isinstance(env.observation_space, spaces.Box)
        scale = Scaled(env.observation_space).scale.to(model.device)
        extractor: Any = model.policy.mlp_extractor
        with torch.no_grad():
            for net in (extractor.policy_net, extractor.value_net):
                net[0].weight *= scale
    return model
