"""Gymnasium spaces for a game's encoding."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rainbow_envs.core.layout import Encoding, Layout
from rainbow_envs.core.record import Array


class MaskedDiscrete(spaces.Discrete[np.int64]):
    """`Discrete` with a quicker `sample(mask)`: Gymnasium's costs several times a whole step."""

    def sample(self, mask: Array | None = None, probability: Array | None = None) -> np.int64:
        is_plain = type(mask) is np.ndarray and mask.dtype == np.int8 and mask.shape == (self.n,)
        if mask is not None and is_plain and probability is None:
            legal = mask.view(np.bool_).nonzero()[0]
            if len(legal):
                action: np.int64 = legal[int(self.np_random.random() * len(legal))]
                return action
        return super().sample(mask, probability)


def box_for(layout: Layout) -> spaces.Box:
    return spaces.Box(0, layout.high, dtype=np.int8)


def masked_observation_space(encoding: Encoding) -> spaces.Space[dict[str, Any]]:
    return spaces.Dict(
        {"observation": box_for(encoding.observation), "action_mask": box_for(encoding.actions)}
    )
