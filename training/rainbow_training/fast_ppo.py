"""MaskablePPO's policy and buffer, without their slow parts. The algorithm is SB3's own."""

from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from sb3_contrib.common.maskable.distributions import MaskableCategoricalDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import kernel
from rainbow_training.errors import DivergedError

_LARGEST_INPUT = 3


@kernel("the trainer")
def _list_legal(masks: Array, listed: Array) -> int:
    """Write each row's legal actions, padded with -1, and return the longest row's length."""
    width = 1
    for row in range(len(masks)):
        found = 0
        for action in range(masks.shape[1]):
            found += masks[row, action]
        width = max(width, found)
    for row in range(len(masks)):
        found = 0
        for action in range(masks.shape[1]):
            listed[row, found] = action
            found += masks[row, action]
        for rest in range(found, width):
            listed[row, rest] = -1
    return width


class Scaled(BaseFeaturesExtractor):
    """Shrinks large counts, such as the deck's size. Export folds this into the first layer."""

    def __init__(self, observation_space: spaces.Box) -> None:
        super().__init__(observation_space, observation_space.shape[0])
        scale = np.minimum(1, _LARGEST_INPUT / observation_space.high).astype(np.float32)
        self.scale: torch.Tensor
        self.register_buffer("scale", torch.from_numpy(scale), persistent=False)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return observations * self.scale


class FastDistribution(MaskableCategoricalDistribution):
    """A softmax over the legal actions alone, which are about a tenth of all.

    SB3's builds and validates a torch distribution over all of them, three times a step.
    """

    def proba_distribution(self, action_logits: torch.Tensor) -> Self:
        self._logits = action_logits
        self._packed: tuple[torch.Tensor, torch.Tensor] | None = None
        return self

    def apply_masking(self, masks: Any) -> None:
        self._packed = self._pack(masks.cpu().numpy() if isinstance(masks, torch.Tensor) else masks)

    def _pack(self, masks: Any) -> tuple[torch.Tensor, torch.Tensor]:
        masks = np.ascontiguousarray(masks, bool).reshape(self._logits.shape)
        listed = np.empty(masks.shape, np.int64)
        width = _list_legal(masks, listed)
        legal = torch.from_numpy(listed[:, :width]).to(self._logits.device)
        logits = self._logits.gather(1, legal.clamp(min=0))
        return legal, torch.where(legal >= 0, logits, -1e9).log_softmax(1)

    def _legal_and_log_probs(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self._packed or self._pack(np.ones(self._logits.shape, bool))

    def log_prob(self, actions: torch.Tensor) -> torch.Tensor:
        legal, log_probs = self._legal_and_log_probs()
        return ((legal == actions[:, None]) * log_probs).sum(1)

    def entropy(self) -> torch.Tensor:
        legal, log_probs = self._legal_and_log_probs()
        return -((legal >= 0) * log_probs.clamp(min=-50).exp() * log_probs).sum(1)

    def sample(self) -> torch.Tensor:
        legal, log_probs = self._legal_and_log_probs()
        totals = ((legal >= 0) * log_probs.clamp(min=-50).exp()).cumsum(1)
        if not (totals[:, -1] > 0).all():
            raise DivergedError("the policy's outputs are not finite")
        # A mark in (0, total] always lands on an action whose chance is above zero.
        marks = (1 - torch.rand_like(totals[:, :1])) * totals[:, -1:]
        return legal.gather(1, torch.searchsorted(totals, marks))[:, 0]

    def mode(self) -> torch.Tensor:
        legal, log_probs = self._legal_and_log_probs()
        return legal.gather(1, log_probs.argmax(1, keepdim=True))[:, 0]


class FastPolicy(MaskableActorCriticPolicy):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        assert isinstance(self.action_space, spaces.Discrete)
        self.action_dist = FastDistribution(int(self.action_space.n))


class ByteMaskBuffer(MaskableRolloutBuffer):
    """Stores masks in a byte each instead of four."""

    def reset(self) -> None:
        assert isinstance(self.action_space, spaces.Discrete)
        self.mask_dims = int(self.action_space.n)
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), bool)
        RolloutBuffer.reset(self)
