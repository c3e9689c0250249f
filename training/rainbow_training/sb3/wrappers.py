"""What an SB3 model was trained with, besides its weights: wrappers, options and rules."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import DtypeObservation, FlattenObservation, FrameStackObservation
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecExtractDictObs,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    VecVideoRecorder,
    unwrap_vec_normalize,
)

from rainbow_agents.networks.inputs import Normalize, Stack, Stage
from rainbow_agents.policies.label import Label
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.support.errors import InputError
from rainbow_training.sb3.multi_table_env import parts_of

_KEEP_VALUES = (VecMonitor, VecCheckNan, VecVideoRecorder, VecExtractDictObs)
_KEEP_VALUES_IN_GYMNASIUM = (DtypeObservation, FlattenObservation)
_CHANGE_VALUES = (gymnasium.ObservationWrapper, gymnasium.ActionWrapper, FrameStackObservation)


@dataclass(frozen=True)
class TrainedWith:
    stages: tuple[Stage, ...] = ()
    label: Label | None = None  # unless the env is gone, or is not ours
    has_every_seat: bool = False  # one trajectory passes through all of them
    idles_if_illegal: bool = False

    def refuse_shared_memory(self) -> None:
        if self.has_every_seat:
            raise InputError(
                "this model has a memory, and in self-play it remembered the other seats' hidden "
                "cards, which no seat can; train it with make_vec_env(others=...)"
            )


def trained_with(model: BaseAlgorithm, env: VecEnv | None) -> TrainedWith:
    """`env` stands in for the model's own, which `load` does not bring back."""
    env = env or model.get_env()
    if env is not None and not isinstance(env, VecEnv):
        raise InputError("env must be a VecEnv, wrapped as it was in training")
    if env is not None and env.observation_space.shape != model.observation_space.shape:
        raise InputError("env's observations are not the model's; wrap it as it was in training")
    stages = () if env is None else tuple(_stages(env))
    _check_normalization(model, any(isinstance(stage, Normalize) for stage in stages))
    normalizer = None if env is None else unwrap_vec_normalize(env)
    if normalizer and normalizer.norm_obs and isinstance(normalizer.obs_rms, RunningMeanStd):
        _check_statistics(model, normalizer.obs_rms.count, normalizer.num_envs)
    inner = None if env is None else env.unwrapped
    label = _label_of(inner, f"this {type(model).__name__}")
    is_lenient = isinstance(inner, DummyVecEnv | SubprocVecEnv)
    found = TrainedWith(
        stages,
        label,
        has_every_seat=any(part.seats_per_env > 1 for part in parts_of(inner)),
        idles_if_illegal=is_lenient and label is not None and label.spec.forgives_illegal,
    )
    if any(isinstance(stage, Stack) and stage.frames > 1 for stage in stages):
        found.refuse_shared_memory()
    return found


def _stages(env: VecEnv) -> Iterator[Stage]:
    """From the innermost wrapper outwards."""
    if not isinstance(env, VecEnvWrapper):
        for name in _changing_wrappers(env):
            _warn_left_out(name)
        return
    yield from _stages(env.venv)
    kind, seen = type(env), env.venv.observation_space
    if isinstance(env, VecFrameStack) or (isinstance(env, VecNormalize) and env.norm_obs):
        if not isinstance(seen, spaces.Box) or len(seen.shape) != 1:
            raise InputError(f"{kind.__name__} can be followed only over flat observations")
        if isinstance(env, VecFrameStack):
            yield Stack(env.stacked_obs.n_stack, seen.shape[0])
        else:
            assert isinstance(env.obs_rms, RunningMeanStd)
            yield Normalize(env.obs_rms, float(env.epsilon), float(env.clip_obs))
    if kind not in (*_KEEP_VALUES, VecFrameStack, VecNormalize):
        _warn_left_out(kind.__name__)


def _changing_wrappers(env: VecEnv) -> Iterator[str]:
    if isinstance(env, DummyVecEnv):
        layer = env.envs[0]
        while isinstance(layer, gymnasium.Wrapper):
            if isinstance(layer, _CHANGE_VALUES) and type(layer) not in _KEEP_VALUES_IN_GYMNASIUM:
                yield type(layer).__name__
            layer = layer.env
    elif isinstance(env, SubprocVecEnv) and not env.closed:
        yield from (kind.__name__ for kind in _CHANGE_VALUES if env.env_is_wrapped(kind, 0)[0])


def _warn_left_out(name: str) -> None:
    warnings.warn(
        f"the model was trained under {name}, and will play without it. If that changes "
        "observations or actions, write a policy that does the same and calls the model",
        stacklevel=2,
    )


def _check_normalization(model: BaseAlgorithm, is_at_hand: bool) -> None:
    if is_at_hand:
        is_cut = np.issubdtype(model.observation_space.dtype, np.integer)
        if is_cut and not getattr(model, "keeps_floats", False):
            warnings.warn(
                "SB3 cut this model's normalized observations to whole numbers as it learned. "
                "Train it on make_vec_env, or put DtypeObservation(env, np.float32) inside",
                stacklevel=2,
            )
        return
    # A saved model keeps no wrappers, only these traces of them.
    last, original = model._last_obs, model._last_original_obs
    fix = "pass env=, wrapped as in training: VecNormalize.load brings back the statistics"
    if original is None:
        return
    if isinstance(last, np.ndarray) and (last % 1).any():
        raise InputError(f"this model was trained on normalized observations; {fix}")
    has_lost_env = last is None and model.get_vec_normalize_env() is None
    if has_lost_env and isinstance(model, OnPolicyAlgorithm):
        warnings.warn(f"this model was trained under VecNormalize; {fix}", stacklevel=2)


def _check_statistics(model: BaseAlgorithm, observations_seen: float, num_envs: int) -> None:
    if observations_seen < min(2 * num_envs, model.num_timesteps):  # a reset at most
        raise InputError(
            "env's VecNormalize is new, and the model learned under its own statistics; "
            "bring those back with VecNormalize.load"
        )


def _label_of(env: VecEnv | None, name: str) -> Label | None:
    is_open = isinstance(env, DummyVecEnv) or (isinstance(env, SubprocVecEnv) and not env.closed)
    if parts := parts_of(env):
        options = parts[0].batch.options
    elif env is not None and is_open and env.has_attr("encoding"):
        options = env.get_attr("options", 0)[0]
    else:
        return None
    if not isinstance(options, BaseOptions):
        return None
    return Label.trained_here(find_game(options.game_id), all_options(options), name)
