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
from stable_baselines3.common.vec_env import VecEnv

from rainbow_agents.networks.inputs import memory_size, prepared
from rainbow_agents.networks.weights import MAX_TEMPERATURE, ONNX, Network, policy_network
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.network import NetworkScorer
from rainbow_agents.policies.scoring import ForeignPolicy
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.checks import flag, number, with_plain_keys
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_training.sb3.carrying import carried_in_onnx
from rainbow_training.sb3.vec_env import nearest_legal
from rainbow_training.sb3.weights import tensors_of
from rainbow_training.sb3.wrappers import TrainedWith, trained_with

_ACTIVATIONS = {torch.nn.ReLU: "relu", torch.nn.Tanh: "tanh"}
_DIVERGED = "cannot export the model: its weights are not finite, so it has diverged"
_TRIALS = 256  # inputs on which an exported network must agree with its model


class _NotPlainError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "cannot export the model: a weights file holds RainbowPPO's networks, or MaskablePPO's "
            "Linear layers with ReLU or Tanh, and this has another algorithm, extractor, "
            "activation or forward pass; evaluate it through as_policy(model)"
        )


def network_of(
    model: Any, spec: GameSpec, options: BaseOptions, with_value: bool = False
) -> Network:
    """A copy of a MaskablePPO or RainbowPPO model's network, which plays without torch."""
    return _filled(policy_network(spec, options), model, with_value)


def _filled(network: Network, model: Any, with_value: bool) -> Network:
    policy = model.policy
    network = replace(network, architecture=getattr(policy, "architecture", "mlp"))
    if network.architecture == ONNX:
        return carried_in_onnx(policy, network)
    if network.architecture == "mlp":
        is_plain = (
            isinstance(model, MaskablePPO)
            and policy.activation_fn in _ACTIVATIONS
            and (policy.features_dim,) == policy.observation_space.shape
            and isinstance(getattr(policy.mlp_extractor, "policy_net", None), torch.nn.Sequential)
        )
        linears = [*policy.mlp_extractor.policy_net[::2], policy.action_net] if is_plain else []
        if {type(layer) for layer in linears} != {torch.nn.Linear}:
            raise _NotPlainError
        network.activation = _ACTIVATIONS[policy.activation_fn]
    arrays = tensors_of(policy, with_value)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(_DIVERGED)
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
    """Save your own SB3 model as a weights file, which every command plays without torch.

    Args:
        model: A MaskablePPO or `RainbowPPO` model.
        path: The `.safetensors` file to write.
        temperature: The softmax temperature at which the saved policy samples its actions. `None`
            is the model's own, or 0 if it has none, which takes the most probable action.
        env: The env, wrapped as in training, from which the options, normalization and frame stack
            are read. `None` is the model's own.
        **options: The game's options in training, which are needed only if the env does not say.
    """
    spec, training = find_game(game), trained_with(model, env)
    checked = _options_for(spec, training.label, options)
    _as_played(model, spec, checked, training, temperature).save(path)


def _as_played(
    model: Any,
    spec: GameSpec,
    options: BaseOptions,
    training: TrainedWith,
    temperature: float | None = None,
) -> Network:
    temperature = getattr(model, "temperature", 0) if temperature is None else temperature
    blank = replace(
        policy_network(spec, options),
        temperature=number(temperature, "temperature", 0, MAX_TEMPERATURE),
        restless=flag(getattr(model, "restless", False), "restless"),
        inputs=training.stages,
    )
    encoding, shape = spec.encoding(options), model.observation_space.shape
    wanted = (encoding.observation.size + memory_size(training.stages),), encoding.num_actions
    if shape and (shape, getattr(model.action_space, "n", None)) != wanted:
        raise InputError(
            f"cannot export the model: its layers do not fit the observations of {spec.id}; "
            "check num_players, or pass env=, wrapped as in training"
        )
    is_ours = hasattr(model.policy, "architecture")
    try:
        network = _filled(blank, model, with_value=is_ours)
        if not network.graph:
            _check_agreement(network, model)
    except _NotPlainError:
        if not is_ours:
            raise
        return carried_in_onnx(model.policy, blank)
    return network


def _options_for(spec: GameSpec, label: Label | None, given: dict[str, Any]) -> BaseOptions:
    if label is None or label.spec is not spec:
        return spec.options_type.from_dict(given)
    checked = spec.options_type.from_dict(label.stated | with_plain_keys(given, "options"))
    if checked.memory != (memory := label.options.memory):
        raise InputError(f"the model was trained with memory={memory}; leave out memory")
    label.warn(checked)
    return checked


def _check_agreement(network: Network, model: MaskablePPO) -> None:
    """A subclass of the policy can compute anything with layers that look plain."""
    rng = np.random.default_rng(0)
    inputs = rng.integers(0, 3, (_TRIALS, network.num_inputs)).astype(np.float32)
    masks = rng.random((_TRIALS, network.num_outputs)) < 0.5
    masks[:, 0] |= ~masks.any(axis=1)
    logits = network(inputs, np.zeros((_TRIALS, network.state_size), np.float32))
    if not np.isfinite(logits).all():
        raise InputError(_DIVERGED)
    chosen, _ = model.predict(inputs, deterministic=True, action_masks=masks)
    regret = np.where(masks, logits, -np.inf).max(axis=1) - logits[np.arange(_TRIALS), chosen]
    errors = [regret]
    if not network.state_size:  # a temperature needs the logits, and not only their order
        with torch.no_grad():
            drawn: Any = model.policy.get_distribution(model.policy.obs_to_tensor(inputs)[0])
        errors.append(np.ptp(drawn.distribution.logits.numpy(force=True) - logits, axis=1))
    if np.max(errors) > 1e-3 * np.abs(logits).max() + 1e-5:
        raise _NotPlainError


class _ModelScorer:
    """Scores only the action that the model predicts.

    Its memory holds the stacked frames, and then a GRU's state or an LSTM's two.
    """

    def __init__(self, policy: Any, training: TrainedWith) -> None:
        self._policy, self._stages = policy, training.stages
        self.memory_size = memory_size(training.stages) + getattr(policy, "state_size", 0)
        if isinstance(policy, RecurrentActorCriticPolicy):
            training.refuse_shared_memory()
            self.memory_size += 2 * policy.lstm_actor.num_layers * policy.lstm_actor.hidden_size
        self._idle_action: int | None = None
        if (label := training.label) and training.idles_if_illegal:
            self._idle_action = label.encoding.action_from_text(label.spec.idle_action)

    def __call__(self, observations: Array, masks: Array, memory: Array) -> Array:
        inputs, frames = prepared(self._stages, observations, memory)
        state = memory[:, memory_size(self._stages) :]
        actions = self._actions(self._shaped(inputs, masks), masks, state)
        memory[:] = np.hstack([*frames, state])
        return np.where(np.arange(masks.shape[1]) == actions[:, None], 0.0, -np.inf)

    def _actions(self, inputs: Any, masks: Array, state: Array) -> Array:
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

    def _shaped(self, inputs: Array, masks: Array) -> Any:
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


class _ModelPolicy(ForeignPolicy):
    """Not of `rainbow_agents`, so evaluations know that it runs a user's code."""

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if "scorer" in saved:
            vars(self).update(saved)
        elif "_copy" in saved:  # these two as earlier releases pickled them
            vars(self).update(vars(saved["_copy"]), __name__=saved["__name__"])
        else:
            training = replace(saved["_training"], label=saved["_label"])
            scorer = _ModelScorer(saved["_policy"], training)
            ForeignPolicy.__init__(self, saved["__name__"], scorer, training.label)


_WarmPolicy = _ModelPolicy  # in those pickles


def as_policy(model: BaseAlgorithm, *, env: VecEnv | None = None) -> Policy:
    """Wrap any SB3 model as a policy, with its normalization, frame stack and recurrent state.

    Args:
        model: The model. If it uses no masks, an illegal action is replaced as it was in training.
        env: The env, wrapped as in training, from which the normalization and frame stack are read.
            `None` is the model's own, which a loaded model lacks.
    """
    name, training = type(model).__name__, trained_with(model, env)
    settings = (getattr(model, setting, None) for setting in ("temperature", "restless"))
    if not isinstance(model, MaskablePPO) or not any(settings):
        return _ModelPolicy(name, _ModelScorer(model.policy, training), training.label)
    if (label := training.label) is None:
        raise InputError("a model with a temperature needs env=, wrapped as in training")
    # It plays as the file that `export_policy` would write now.
    network = _as_played(model, label.spec, label.options, training)
    return _ModelPolicy(name, NetworkScorer(network), Label.of(network, label.name))
