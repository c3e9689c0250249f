"""The SB3 model that a run's settings describe."""

from pathlib import Path
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv

from rainbow_envs.core.rng import derive_seed
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_training.fast_ppo import ByteMaskBuffer, FastPolicy, Scaled
from rainbow_training.runs.checkpoint import restore_checkpoint
from rainbow_training.runs.config import Config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.vec_env import make_vec_env


def make_model(config: Config, env: VecEnv, plain: bool = False) -> MaskablePPO:
    """With `plain`, the same network from SB3's own classes alone, and with unscaled inputs."""
    network: dict[str, Any] = {"net_arch": list(config.hidden), "activation_fn": torch.nn.ReLU}
    if not plain:
        network["features_extractor_class"] = Scaled
        network["optimizer_kwargs"] = {"eps": 1e-5, "fused": True}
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
        seed=derive_seed("weights", config.seed) % 2**32,
        device=config.device,
    )


def load_model(run: PathLike) -> MaskablePPO:
    """A run's last checkpoint as a plain SB3 model, which needs none of our classes."""
    folder = RunFolder(Path(run))
    config = folder.read_config()
    if not folder.checkpoint.exists():
        raise InputError(f"{run} has no checkpoint yet; resume it first")
    others = config.others or None
    env = make_vec_env(config.spec.id, config.num_envs, others=others, **config.options.to_dict())
    model = make_model(config, env, plain=True)
    restore_checkpoint(folder.checkpoint, model, with_optimizer=False)
    assert isinstance(env.observation_space, spaces.Box)
    scale = Scaled(env.observation_space).scale.to(model.device)
    extractor: Any = model.policy.mlp_extractor
    with torch.no_grad():
        for net in (extractor.policy_net, extractor.value_net):
            net[0].weight *= scale
    return model
