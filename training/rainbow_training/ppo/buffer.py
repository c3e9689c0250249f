"""The rollout as MaskablePPO's buffer, for callbacks and other code that was written for that."""

import copy
from collections.abc import Generator
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples
from torch import Tensor

from rainbow_training.ppo.rollout import Rollout

_ARRAYS = (
    *("observations", "action_masks", "actions", "episode_starts"),
    *("rewards", "values", "log_probs", "advantages", "returns"),
)


class RolloutView(MaskableRolloutBuffer):
    """Its arrays are made from the rollout when they are asked for, so unwatched it costs nothing.

    What is done to them reaches the rollout at `write_back`.
    """

    rollout: Rollout | None = None  # until the first is played

    def reset(self) -> None:
        self.pos, self.full, self.generator_ready = 0, False, False
        self.mask_dims = int(self.action_space.n)  # type: ignore[attr-defined]
        for name in _ARRAYS:
            vars(self).pop(name, None)

    def __getattr__(self, name: str) -> Any:
        if name not in _ARRAYS:
            raise AttributeError(f"the rollout buffer has no attribute {name!r}")
        shape, dtype = {
            "observations": (self.obs_shape, self.observation_space.dtype),
            "action_masks": ((self.mask_dims,), np.float32),
            "actions": ((1,), self.action_space.dtype),
        }.get(name, ((), np.float32))
        shape = self.buffer_size, self.n_envs, *shape
        values = getattr(self.rollout, name).numpy(force=True) if self.rollout else np.zeros(shape)
        if values.dtype.kind == "f" and np.dtype(dtype).kind != "f" and self.rollout:
            dtype = values.dtype  # normalized values, which the space's dtype would cut
        vars(self)[name] = values.astype(dtype, copy=False).reshape(shape).view(_AlsoATensor)
        return vars(self)[name]

    def write_back(self) -> None:
        for name in vars(self).keys() & _ARRAYS if self.rollout else ():
            tensor: Tensor = getattr(self.rollout, name)
            edited = torch.as_tensor(vars(self).pop(name), device=self.device).reshape(tensor.shape)
            if name == "observations" and (tensor.copy_(edited) != edited).any():
                setattr(self.rollout, name, edited)  # they are no longer whole numbers
            else:
                tensor.copy_(edited)

    def get(  # type: ignore[override]
        self, batch_size: int | None = None
    ) -> Generator[MaskableRolloutBufferSamples, None, None]:
        """SB3 flattens a buffer's arrays as it does this, so it is done to a copy."""
        flattened = copy.copy(self)
        vars(flattened).update({name: getattr(self, name) for name in _ARRAYS})
        return MaskableRolloutBuffer.get(flattened, batch_size)


class _AlsoATensor(np.ndarray[Any, Any]):
    """Release 0.2.0 held tensors here, so torch's functions and methods work on these too."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(torch.as_tensor(self), name)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(_AlsoATensor)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        def plain(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return type(value)(map(plain, value))
            return torch.from_numpy(np.asarray(value)) if isinstance(value, cls) else value

        return function(*plain(args), **{key: plain(each) for key, each in (kwargs or {}).items()})
