"""Two uses by other libraries that would go wrong in silence, and that only the caller reveals."""

import inspect
import traceback
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np
from gymnasium import spaces


def is_being_vectorized() -> bool:
    """Whether SuperSuit is unpickling an environment, as one of a vector's many.

    PettingZoo's own environments lose their seed in a pickle, and SuperSuit counts on that: its
    vectors for Stable-Baselines3 pass none. Ours keep theirs, as a checkpoint must, so each copy
    would deal the same games for good.
    """
    return any(str(call.f_globals.get("__name__")).startswith("supersuit.") for call in _calls())


def warn_if_scaled_as_integers() -> None:
    """Call it from `reset`. These wrappers keep a space's dtype, so ours would lose most values."""
    for call in _calls():
        wrapper = call.f_locals.get("self") if call.f_code.co_name == "reset" else None
        if any(space.dtype == np.int8 for space in _spaces_scaled_by(wrapper)):
            warnings.warn(
                f"{type(wrapper).__name__} keeps these observations' dtype, int8, which cuts its "
                "values to whole numbers. Cast them to float32 beneath it, as "
                "gymnasium.wrappers.DtypeObservation does.",
                stacklevel=3,
            )


def _spaces_scaled_by(wrapper: Any) -> list[spaces.Space[Any]]:
    name = type(wrapper).__name__
    if name == "RescaleObservation" or (name == "VecNormalize" and wrapper.norm_obs):
        space = wrapper.observation_space
        is_keyed = isinstance(space, spaces.Dict)
        return [space[key] for key in wrapper.norm_obs_keys] if is_keyed else [space]
    return []


def _calls() -> Iterator[FrameType]:
    return (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
