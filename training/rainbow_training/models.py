"""Between SB3 models and our policies, in both directions."""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.torch_layers import FlattenExtractor

from rainbow_agents.networks.policy import check_fit
from rainbow_agents.networks.weights import MAX_TEMPERATURE, Network
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.checks import number
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_training.fast_ppo import Scaled
from rainbow_training.vec_env import nearest_legal

_ACTIVATIONS = {torch.nn.ReLU: "relu", torch.nn.Tanh: "tanh"}


def network_of(model: Any, spec: GameSpec, options: BaseOptions) -> Network:
    """A copy of a MaskablePPO model's policy network, for NumPy."""
    policy = model.policy
    is_plain = isinstance(model, MaskablePPO) and policy.activation_fn in _ACTIVATIONS
    if not is_plain or type(policy.pi_features_extractor) not in (FlattenExtractor, Scaled):
        raise InputError(
            "only MaskablePPO's MlpPolicy with ReLU or Tanh can be exported; "
            "evaluate any other model through as_policy(model)"
        )
    linears = [*policy.mlp_extractor.policy_net[::2], policy.action_net]
    weights = [layer.weight.detach().T for layer in linears]
    if isinstance(policy.pi_features_extractor, Scaled):
        weights[0] = weights[0] * policy.pi_features_extractor.scale[:, None]
    layers = [
        (weight.cpu().numpy().copy(), layer.bias.detach().cpu().numpy().copy())
        for weight, layer in zip(weights, linears, strict=True)
    ]
    layout = spec.encoding(options).observation.describe()
    activation = _ACTIVATIONS[policy.activation_fn]
    return Network(layers, "policy", spec.id, options.to_dict(), layout, activation)


def export_policy(
    model: MaskablePPO, path: PathLike, game: str, *, temperature: float = 0, **options: Any
) -> None:
    """Save your own MaskablePPO model as a weights file, which every command accepts."""
    spec = find_game(game)
    checked = spec.options_type.from_dict(options)
    network = network_of(model, spec, checked)
    network.temperature = number(temperature, "temperature", 0, MAX_TEMPERATURE)
    try:
        check_fit(network, spec, checked)
    except InputError as error:
        raise InputError(f"cannot export the model: {error}; check num_players") from None
    network.save(path)


class _ModelPolicy:
    def __init__(self, model: BaseAlgorithm) -> None:
        self._policy: Any = model.policy
        self._knows_masks = isinstance(model, MaskablePPO)
        self.__name__ = type(model).__name__

    def __call__(self, observations: Array, masks: Array) -> Array:
        if self._knows_masks:
            actions, _ = self._policy.predict(observations, deterministic=True, action_masks=masks)
            return np.asarray(actions)
        return nearest_legal(self._policy.predict(observations, deterministic=True)[0], masks)


def as_policy(model: BaseAlgorithm) -> Policy:
    """Any SB3 model as a policy. One without masks plays as under `make_vec_env(masked=False)`."""
    return _ModelPolicy(model)
