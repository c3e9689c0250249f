"""Gymnasium spaces for a game's encoding."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rainbow_envs.core.kernels import legal_bits_for, random_legal
from rainbow_envs.core.layout import Encoding, Layout
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import kernel
from rainbow_envs.support.errors import InputError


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


class MaskedMultiDiscrete(spaces.MultiDiscrete):
    """`MultiDiscrete` whose `sample` also takes a vector env's masks as they come, in one array."""

    def sample(self, mask: Any = None, probability: Any = None) -> Array:
        is_plain = type(mask) is np.ndarray and mask.dtype.kind in "biu" and mask.ndim == 2
        if not is_plain or probability is not None:
            return super().sample(mask, probability)
        if len(mask) != len(self.nvec) or (self.nvec != mask.shape[1]).any():
            raise InputError(f"masks of shape {mask.shape} do not fit the space {self}")
        bits = np.packbits(mask, axis=1, bitorder="little")
        legal, actions = legal_bits_for(mask.shape[1], len(mask)), np.empty(len(mask), np.int64)
        legal[:, : bits.shape[1]] = bits
        _sample(legal, self.np_random.bit_generator.random_raw(1), actions)
        return actions


@kernel("the sampler of actions")
def _sample(legal: Array, key: Array, actions: Array) -> None:
    for row in range(len(actions)):
        actions[row] = random_legal(legal[row], key[0], row)


def box_for(layout: Layout) -> spaces.Box:
    return spaces.Box(0, layout.high, dtype=np.int8)


def masked_observation_space(encoding: Encoding) -> spaces.Space[dict[str, Any]]:
    return spaces.Dict(
        {"observation": box_for(encoding.observation), "action_mask": box_for(encoding.actions)}
    )
