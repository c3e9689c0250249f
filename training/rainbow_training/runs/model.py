"""The SB3 model that a run's settings describe, and its state as a checkpoint's arrays."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from threadpoolctl import threadpool_limits

from rainbow_agents.networks.tensors import Tensors
from rainbow_agents.networks.weights import Network, layers_in
from rainbow_envs.adapters.spaces import box_for
from rainbow_envs.core.house_rules import check_house_rules
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_training.fast_ppo import ByteMaskBuffer, FastPolicy, Scaled
from rainbow_training.runs.checkpoint import Checkpoint
from rainbow_training.runs.config import Config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.torch_state import borrowed_globals, seed_globals
from rainbow_training.vec_env import RainbowVecEnv, make_vec_env

_ADAM = ("step", "exp_avg", "exp_avg_sq")


def make_env(config: Config, others: Sequence[object]) -> RainbowVecEnv:
    options = config.options.to_dict()
    env = make_vec_env(config.spec.id, config.num_envs, others=list(others) or None, **options)
    # Nothing here normalizes, so the rollout can keep a byte for each entry.
    env.observation_space = box_for(env.batch.encoding.observation)
    return env


def make_model(config: Config, env: RainbowVecEnv, plain: bool = False) -> MaskablePPO:
    """With `plain`, the same network from SB3's own classes alone, and with unscaled inputs."""
    network: dict[str, Any] = {"net_arch": list(config.hidden), "activation_fn": torch.nn.ReLU}
    if not plain:
        network["features_extractor_class"] = Scaled
        network["optimizer_kwargs"] = {"eps": 1e-5, "fused": True}
    seed_globals(derive_seed("weights", config.seed) % 2**32, config.device)
    with threadpool_limits(1):
        return MaskablePPO(
            "MlpPolicy" if plain else FastPolicy,
            env,
            learning_rate=config.learning_rate,
            n_steps=config.n_steps,
            batch_size=config.batch_size,
            n_epochs=config.n_epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            ent_coef=config.ent_coef,
            vf_coef=config.vf_coef,
            max_grad_norm=config.max_grad_norm,
            rollout_buffer_class=None if plain else ByteMaskBuffer,
            policy_kwargs=network,
            device=config.device,
        )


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
    shapes = {name: array.shape for name, array in arrays_of(model, snapshots).items()}
    weights = list(policy.parameters()) if checkpoint.state.steps else []
    for index, weight in enumerate(weights):
        for part in _ADAM:
            shapes[f"optimizer/{index}/{part}"] = () if part == "step" else tuple(weight.shape)
    for name, shape in shapes.items():
        if name not in arrays or arrays[name].shape != shape or arrays[name].dtype != "float32":
            raise InputError(f"{path} does not fit the run's config.toml: {name} must be {shape}")
        if name.endswith("/step") and arrays[name] < 1:
            raise InputError(f"{path} is damaged: {name} is {arrays[name]}; restore a copy")

    policy.load_state_dict({k: torch.tensor(arrays[f"policy/{k}"]) for k in policy.state_dict()})
    moments = {
        index: {part: torch.tensor(arrays[f"optimizer/{index}/{part}"]) for part in _ADAM}
        for index in range(len(weights))
    }
    policy.optimizer.load_state_dict(policy.optimizer.state_dict() | {"state": moments})
    for index, network in enumerate(snapshots):
        network.layers = layers_in(arrays, f"snapshot/{index}/")
    model.num_timesteps, model._n_updates = checkpoint.state.steps, checkpoint.state.updates


def load_model(run: PathLike) -> MaskablePPO:
    """A run's last checkpoint as a plain SB3 model, which needs none of our classes."""
    folder = RunFolder(Path(run))
    config = folder.read_config()
    if (checkpoint := folder.read_checkpoint(config)) is None:
        raise InputError(f"{run} has no checkpoint yet; resume it first")
    check_house_rules(checkpoint.house_rules, config.spec, config.options, f"the run {run}")
    env = make_env(config, config.others)
    env.seed(derive_seed("training", config.seed, checkpoint.state.steps))
    with borrowed_globals(config.device):
        model = make_model(config, env, plain=True)
    restore(folder.checkpoint, checkpoint, model, ())
    model.policy.optimizer.state.clear()  # its moments are of scaled inputs
    assert isinstance(env.observation_space, spaces.Box)
    scale = Scaled(env.observation_space).scale.to(model.device)
    extractor: Any = model.policy.mlp_extractor
    with torch.no_grad():
        for net in (extractor.policy_net, extractor.value_net):
            net[0].weight *= scale
    return model
