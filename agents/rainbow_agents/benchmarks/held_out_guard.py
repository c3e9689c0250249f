"""Keeping the benchmark's held-out players out of training, whatever they are called.

It guards against mistakes. Nothing can stop someone who copies a player's code.
"""

import gc
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rainbow_agents.loading import pool_entries
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_agents.policies.held_out import TRAINING_POOLS, refusal, watch
from rainbow_agents.policies.translation import policies_in
from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.jit.compiling import Compiled

_OURS = ("rainbow_envs", "rainbow_agents", "rainbow_training")
_INSTALLED = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def refuse_held_out(policy: Any, name: object) -> None:
    """Refuse a policy that is or holds a held-out player, or its weights.

    One that reaches a held-out player only as it plays is refused then.
    """
    marks = _held_out_marks()
    for part in _held_by(policy):
        for mark in filter(marks.__contains__, _marks_of(part)):
            raise refusal(marks[mark], str(name))
    for member in policies_in(policy):
        watch(member, str(name))


def _held_out_marks() -> dict[object, str]:
    """Each player's class and compiled function, or the digest of its weights."""
    marks: dict[object, str] = {}
    for game, pool in product(GAME_IDS, TRAINING_POOLS):
        for name, entry in pool_entries(find_game(game), pool).items():
            marks[_weights_mark(entry) if isinstance(entry, str) else entry] = name
            if hasattr(entry, "choose"):
                marks[entry.choose] = name
    return marks


@cache
def _weights_mark(file: str) -> bytes:
    return _digest(max(Network.load(SHIPPED / file).tensors().values(), key=np.size))


def _digest(weights: Array) -> bytes:
    """Sorted, since each library lays a matrix out in its own way."""
    return hashlib.sha256(np.sort(weights.astype(np.float32), axis=None).tobytes()).digest()


def _marks_of(part: Any) -> Iterable[object]:
    kind = type(part)
    if issubclass(kind, np.ndarray):
        return [_digest(part)] if part.dtype.kind == "f" else []
    if issubclass(kind, Compiled):
        return [part]
    return (part if issubclass(kind, type) else kind).__mro__


def _held_by(policy: object) -> Iterator[object]:
    found, pending = {}, [policy]
    while pending:
        if id(part := pending.pop()) not in found:
            found[id(part)] = part
            yield part
            pending.extend(_parts_of(part))


def _parts_of(value: Any) -> Iterable[object]:
    """What it refers to. Code is followed only if it is the user's own."""
    kind = type(value)
    if issubclass(kind, Compiled | GameSpec | FrameType):
        return ()
    if issubclass(kind, ModuleType | type):
        module = value.__module__ if issubclass(kind, type) else vars(value).get("__name__")
        return list(vars(value).values()) if _is_users(module) else ()
    if kind is FunctionType:
        with suppress(ValueError):  # a variable of its closure may have no value yet
            named = inspect.getclosurevars(value)
            own = named.globals.values() if _is_users(value.__module__) else ()
            return [*named.nonlocals.values(), *own, value.__defaults__, value.__kwdefaults__]
        return ()
    if hasattr(kind, "onnx_weights"):
        return list(value.onnx_weights())
    if hasattr(kind, "__torch_function__"):
        with suppress(Exception):  # NumPy has no form for some tensors
            return [value.numpy(force=True)]
    return gc.get_referents(value)


def _is_users(name: object) -> bool:
    """Whether the module of this name is neither ours nor installed."""
    if not isinstance(name, str) or name not in sys.modules or name.startswith(_OURS):
        return False
    file = vars(sys.modules[name]).get("__file__")
    return name == "__main__" or (isinstance(file, str) and not file.startswith(_INSTALLED))
