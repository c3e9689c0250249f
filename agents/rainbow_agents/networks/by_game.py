"""What each game adds to the shared code, as its module of agents declares it."""

import importlib
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from rainbow_agents.networks.architectures import FORWARDS, Forward, Parts
from rainbow_agents.networks.sparse import SparseForward, sparse_shared
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.errors import InputError


def agents_for(spec: GameSpec) -> ModuleType:
    """Each version of a game has a module that lists its agents."""
    return importlib.import_module(f"rainbow_agents.{spec.name}.v{spec.version}")


def forward_passes(spec: GameSpec) -> dict[str, Forward]:
    """By architecture, beside "mlp", which is a `Network`'s own layers."""
    return FORWARDS | getattr(agents_for(spec), "ARCHITECTURES", {})


def sparse_forward_passes(spec: GameSpec) -> dict[str, Callable[[Parts], SparseForward]]:
    """The architectures that also have a quicker way to play, each made from its weights."""
    return {"shared": sparse_shared} | getattr(agents_for(spec), "SPARSE_ARCHITECTURES", {})


@cache
def restlessness_of(spec: GameSpec) -> Any:
    """The module with the game's `warmth` and `MEMORY_SIZE`."""
    if not hasattr(agents := agents_for(spec), "RESTLESSNESS"):
        raise InputError(f"a restless policy watches a shared deck, and {spec.id} has none")
    return agents.RESTLESSNESS
