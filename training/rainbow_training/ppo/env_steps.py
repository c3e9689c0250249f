"""An env's steps as tensors: straight from our own envs, or through any VecEnv's infos."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor

from rainbow_envs.core.record import Array
from rainbow_envs.support.errors import InputError
from rainbow_training.sb3.multi_table_env import parts_of
from rainbow_training.sb3.vec_env import Turn


def step_directly(env: VecEnv, actions: Tensor) -> Turn:
    """With no infos and no checks. Games on a GPU never wait for the host."""
    parts = parts_of(env)
    owned = zip(parts, actions.split([part.num_envs for part in parts]), strict=True)
    turns = [_on(actions.device, part.advance(own)) for part, own in owned]
    return turns[0] if len(turns) == 1 else Turn._make(map(torch.cat, zip(*turns, strict=True)))


def turn_from_infos(env: VecEnv, step: VecEnvStepReturn, use_masking: bool, device: Any) -> Turn:
    """What `env.step` gave, which a callback may have edited."""
    (observations, rewards, dones, infos), is_ours = step, bool(parts_of(env.unwrapped))
    truncated, scores = np.zeros(env.num_envs, bool), np.zeros(env.num_envs, np.float32)
    finals = np.zeros_like(observations)
    for row in np.flatnonzero(dones):
        scores[row] = infos[row].get("score", 0) if is_ours else 0
        if (final := infos[row].get("terminal_observation")) is not None:
            finals[row], truncated[row] = final, infos[row].get("TimeLimit.truncated", False)
    choices = masks_and_seats(env, use_masking)
    return _on(device, Turn(observations, *choices, rewards, dones, truncated, scores, finals))


def states_of(env: VecEnv, final: bool = False) -> Tensor:
    """Of the games being played, or of those that have just ended."""
    parts = parts_of(env.unwrapped)
    return torch.cat([torch.as_tensor(p.final_states if final else p.states()) for p in parts])


def masks_and_seats(env: VecEnv, use_masking: bool) -> tuple[Array, Array]:
    """Of whoever acts next. Wrappers do not change whose turn it is."""
    if not use_masking:
        masks = np.ones((env.num_envs, spaces.flatdim(env.action_space)), bool)
    elif parts_of(env):
        masks = np.concatenate([part.action_masks() for part in parts_of(env)])
    else:
        masks = get_action_masks(env).reshape(env.num_envs, -1).astype(bool)
    seats = [part.acting_seats() for part in parts_of(env.unwrapped)]
    return masks, np.concatenate(seats) if seats else np.zeros(env.num_envs, np.int64)


def seats_per_env(env: VecEnv) -> int:
    return max((part.seats_per_env for part in parts_of(env.unwrapped)), default=1)


def refuse_shared_memory(callback: BaseCallback) -> None:
    """SB3 evaluates with one state an env, which would carry hidden cards from seat to seat."""
    if isinstance(callback, EvalCallback) and seats_per_env(callback.eval_env) > 1:
        raise InputError(
            "a recurrent model has a memory for each seat, and SB3's evaluation has one for all; "
            "give the callback make_vec_env(others=...), or evaluate as_policy(model)"
        )
    for inner in (*getattr(callback, "callbacks", ()), getattr(callback, "callback", None)):
        if isinstance(inner, BaseCallback):
            refuse_shared_memory(inner)


def _on(device: torch.device, turn: Turn) -> Turn:
    return Turn._make(torch.as_tensor(each, device=device) for each in turn)
