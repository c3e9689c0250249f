"""Reinforcement-learning environments for Celestial Rainbows and Rainbow Bunny Bop."""

import importlib
from typing import TYPE_CHECKING, Any

from rainbow_envs.adapters.illegal import IllegalMoveWarning
from rainbow_envs.adapters.recording import record
from rainbow_envs.adapters.registry import register_all
from rainbow_envs.adapters.stacking import stack_frames
from rainbow_envs.core.batch import Batch, Step
from rainbow_envs.core.catalog import GAME_IDS
from rainbow_envs.core.replay import Replay
from rainbow_envs.core.rng import independent_seeds
from rainbow_envs.devices import make_batch
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.errors import (
    DeviceError,
    IllegalMoveError,
    InputError,
    MissingExtraError,
    PolicyError,
    RainbowError,
    ResetNeededError,
)
from rainbow_envs.support.moved import keep_importable

if TYPE_CHECKING:
    from rainbow_envs import bunny_bop_v0, bunny_bop_v1, celestial_rainbows_v0
    from rainbow_envs.adapters.text import text_env

__version__ = "0.3.0"
__all__ = [
    "Batch",
    "DeviceError",
    "IllegalMoveError",
    "IllegalMoveWarning",
    "InputError",
    "MissingExtraError",
    "Policy",
    "PolicyError",
    "RainbowError",
    "Replay",
    "ResetNeededError",
    "Step",
    "bunny_bop_v0",
    "bunny_bop_v1",
    "celestial_rainbows_v0",
    "independent_seeds",
    "make_batch",
    "record",
    "stack_frames",
    "text_env",
]

register_all()
keep_importable(__name__, {"core.cuda_batch": "cuda.batch"})


def __getattr__(name: str) -> Any:
    """Import a game, or what reads replies, only when it is asked for."""
    if name in GAME_IDS:
        return importlib.import_module(f"{__name__}.{name}")
    if name == "text_env":
        return importlib.import_module(f"{__name__}.adapters.text").text_env
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
