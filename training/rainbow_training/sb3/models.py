"""SB3 models as our policies: played through torch, or exported to a weights file."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecEnv

from rainbow_agents.networks.inputs import (
    checked_memory,
    memory_size,
    prepared,
    seen_without_memory,
)
from rainbow_agents.networks.weights import MAX_TEMPERATURE, Network
from rainbow_agents.policies.network import NetworkPolicy, check_fit, warn_of_other_options
from rainbow_agents.policies.scoring import Label
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.house_rules import house_rules
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.checks import flag, number, with_plain_keys
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_training.ppo.policy import RainbowPolicy, Scaled
from rainbow_training.sb3.vec_env import nearest_legal
from rainbow_training.sb3.weights import tensors_of
from rainbow_training.sb3.wrappers import TrainedWith, trained_with

_ACTIVATIONS = {torch.nn.ReLU: "relu", torch.nn.Tanh: "tanh"}
_NOT_EXPORTABLE = (
    "only MaskablePPO's MlpPolicy with ReLU or Tanh, or RainbowPPO's, can be exported; "
    "evaluate any other model through as_policy(model)"
)
_TRIALS = 256  # inputs on which an exported network must agree with its model


def network_of(
    model: Any, spec: GameSpec, options: BaseOptions, with_value: bool = False
) -> Network:
    """A copy of a MaskablePPO or RainbowPPO model's weights, for NumPy."""
    policy = model.policy
    layout = spec.encoding(options).observation.describe()
    network = Network([], "policy", spec.id, options.to_dict(), layout)
    network.house_rules = house_rules(spec, options)
    network.architecture = getattr(policy, "architecture", "mlp")
    if network.architecture == "mlp":
        is_plain = (
            isinstance(model, MaskablePPO)
            and policy.activation_fn in _ACTIVATIONS
            and type(policy.pi_features_extractor) in (FlattenExtractor, Scaled)
            and isinstance(getattr(policy.mlp_extractor, "policy_net", None), torch.nn.Sequential)
        )
        linears = [*policy.mlp_extractor.policy_net[::2], policy.action_net] if is_plain else []
        if {type(layer) for layer in linears} != {torch.nn.Linear}:
            raise InputError(_NOT_EXPORTABLE)
        network.activation = _ACTIVATIONS[policy.activation_fn]
    arrays = tensors_of(policy, with_value)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError("cannot export the model: its weights are not finite, so it has diverged")
    network.take_up(arrays)
    return network


def export_policy(
    model: MaskablePPO,
    path: PathLike,
    game: str,
    *,
    temperature: float | None = None,
    env: VecEnv | None = None,
    **options: Any,
) -> None:
    """Save your own MaskablePPO or RainbowPPO model as a weights file, which every command accepts.

    Its options, normalization and frame stack are read from `env`, or else from the model's own.
    The temperature is the model's unless told, and 0 if it has none.
    """
    spec, training = find_game(game), trained_with(model, env)
    checked = _options_for(spec, training, options)
    network = _as_played(model, spec, checked, training, temperature)
    try:
        check_fit(network, spec, checked)
    except InputError as error:
        fix = "check num_players, or pass env=, wrapped as in training"
        raise InputError(f"cannot export the model: {error}; {fix}") from None
    _check_agreement(network, model)
    network.save(path)


def _as_played(
    model: Any,
    spec: GameSpec,
    options: BaseOptions,
    training: TrainedWith,
    temperature: float | None = None,
) -> Network:
    temperature = getattr(model, "temperature", 0) if temperature is None else temperature
    return replace(
        network_of(model, spec, options, with_value=type(model.policy) is RainbowPolicy),
        temperature=number(temperature, "temperature", 0, MAX_TEMPERATURE),
        restless=flag(getattr(model, "restless", False), "restless"),
        inputs=training.stages,
    )


def _options_for(spec: GameSpec, training: TrainedWith, given: dict[str, Any]) -> BaseOptions:
    if training.spec is not spec or training.options is None:
        return spec.options_type.from_dict(given)
    own = all_options(training.options)
    checked = spec.options_type.from_dict(own | with_plain_keys(given, "options"))
    if checked.memory != training.options.memory:
        raise InputError(f"the model was trained with memory={own['memory']}; leave out memory")
    warn_of_other_options(own, checked, "the model")
    return checked


def _check_agreement(network: Network, model: MaskablePPO) -> None:
    """A subclass of the policy can compute anything with layers that look plain."""
    rng = np.random.default_rng(0)
    inputs = rng.integers(0, 3, (_TRIALS, network.num_inputs)).astype(np.float32)
    masks = rng.random((_TRIALS, network.num_outputs)) < 0.5
    masks[:, 0] |= ~masks.any(axis=1)
    logits = network(inputs, np.zeros((_TRIALS, network.state_size), np.float32))
    if not np.isfinite(logits).all():
        raise InputError("cannot export the model: its weights are not finite, so it has diverged")
    chosen, _ = model.predict(inputs, deterministic=True, action_masks=masks)
    regret = np.where(masks, logits, -np.inf).max(axis=1) - logits[np.arange(_TRIALS), chosen]
    if regret.max() > 1e-3 * np.abs(logits).max() + 1e-5:
        raise InputError(_NOT_EXPORTABLE)


class _ModelPolicy:
    """Its memory holds the stacked frames, and then a GRU's state or an LSTM's two."""

    def __init__(self, model: BaseAlgorithm, training: TrainedWith) -> None:
        self.__name__ = type(model).__name__
        self._policy: Any = model.policy
        self._training = training
        self._frames_size = self.memory_size = memory_size(training.stages)
        if isinstance(model.policy, RecurrentActorCriticPolicy):
            training.refuse_shared_memory()
            lstm = model.policy.lstm_actor
            self.memory_size += 2 * lstm.num_layers * lstm.hidden_size
        self.memory_size += getattr(model.policy, "state_size", 0)
        self._seen: Array | None = None
        self._idle_action: int | None = None
        self._label: Label | None = None
        if training.spec and training.options:
            rules = house_rules(training.spec, training.options)
            self._label = Label(training.spec, all_options(training.options), house_rules=rules)
            encoding = training.spec.encoding(training.options)
            if not training.options.memory:
                self._seen = seen_without_memory(encoding.observation)
            if training.idles_if_illegal:
                self._idle_action = encoding.action_from_text(training.spec.idle_action)

    def check_table(self, spec: GameSpec, options: BaseOptions) -> Policy:
        if self._label is None:
            return self
        return self._label.seat(self, f"this {self.__name__}", spec, options)

    def __call__(self, observations: Array, masks: Array, memory: Array | None = None) -> Array:
        memory = checked_memory(memory, len(masks), self.memory_size)
        frames, state = np.hsplit(memory, [self._frames_size])
        inputs = self._inputs(observations, masks, frames)
        if isinstance(self._policy, MaskableActorCriticPolicy):
            before = (state,) if state.shape[1] else None
            actions, after = self._policy.predict(inputs, before, None, True, masks)
            if after is not None:
                state[:] = after[0]
            return np.asarray(actions)
        if isinstance(self._policy, RecurrentActorCriticPolicy):
            actions = self._recurrent_actions(inputs, state)
        else:
            actions, _ = self._policy.predict(inputs, deterministic=True)
        if self._idle_action is not None:
            actions = np.where(masks[np.arange(len(masks)), actions], actions, self._idle_action)
        return nearest_legal(actions, masks)

    def _inputs(self, observations: Array, masks: Array, frames: Array) -> Any:
        if self._seen is not None:
            observations = observations * self._seen
        inputs = prepared(self._training.stages, observations, frames)
        space = self._policy.observation_space
        if isinstance(space, spaces.Dict):  # as the PettingZoo envs give them
            return {"observation": inputs, "action_mask": masks}
        if inputs.shape[1:] != space.shape:
            raise InputError(
                f"the model reads inputs of shape {space.shape}, and these are {inputs.shape[1:]}; "
                "check num_players, or give as_policy its env=, wrapped as in training"
            )
        return inputs

    def _recurrent_actions(self, inputs: Any, state: Array) -> Array:
        layers = self._policy.lstm_actor.num_layers
        before = np.ascontiguousarray(
            state.reshape(len(state), 2, layers, -1).transpose(1, 2, 0, 3)
        )
        actions, after = self._policy.predict(inputs, tuple(before), deterministic=True)
        state[:] = np.stack(after).transpose(2, 0, 1, 3).reshape(state.shape)
        return np.asarray(actions)


class _WarmPolicy(_ModelPolicy):
    """A model with a temperature plays as the file that `export_policy` would write now."""

    def __init__(self, model: BaseAlgorithm, training: TrainedWith) -> None:
        super().__init__(model, training)
        if not training.spec or not training.options:
            raise InputError("a model with a temperature needs env=, wrapped as in training")
        self._copy = NetworkPolicy(_as_played(model, training.spec, training.options, training))
        self.memory_size = self._copy.memory_size

    def seed(self, seed: int | None) -> None:
        self._copy.seed(seed)

    def __call__(self, observations: Array, masks: Array, memory: Array | None = None) -> Array:
        return self._copy(observations, masks, memory)


def as_policy(model: BaseAlgorithm, *, env: VecEnv | None = None) -> Policy:
    """Any SB3 model as a policy, with its normalization, frame stack and recurrent state.

    Those are read from `env`, or else from the model's own. An illegal action from a model that
    knows no masks is replaced as it was in training.
    """
    settings = (getattr(model, name, None) for name in ("temperature", "restless"))
    draws = isinstance(model, MaskablePPO) and any(settings)
    return (_WarmPolicy if draws else _ModelPolicy)(model, trained_with(model, env))
