"""Keeping the benchmark's held-out players out of training, whatever they are called."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import cloudpickle
import numpy as np

from rainbow_agents.loading import HELD_OUT, TRAINING_POOL, pool_entries
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_agents.workers.packing import users_modules_by_value
from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import Compiled
from rainbow_envs.support.checks import normalized
from rainbow_envs.support.errors import InputError


def refuse_held_out(policy: object, name: object) -> None:
    """Refuse a loaded policy that is or holds a held-out player's class, code, weights or name."""
    marks = _held_out_marks()
    for part in _parts_of(policy):
        for mark in filter(marks.__contains__, _marks_of(part)):
            is_named = normalized(marks[mark]) == normalized(str(name))
            what = "is" if is_named else f"holds {marks[mark]}, which is"
            raise InputError(
                f"{name} {what} held out for the benchmark, and learning from it would spoil "
                f"your figures; use the players of {TRAINING_POOL}"
            )


def _held_out_marks() -> dict[object, str]:
    marks: dict[object, str] = {}
    for game in GAME_IDS:
        for name, entry in pool_entries(find_game(game), HELD_OUT).items():
            if isinstance(entry, str):
                own: list[object] = [_weights_mark(entry)]
            else:
                own = [entry, getattr(entry, "choose", entry)]
            marks |= dict.fromkeys([name, *own], name)
    return marks


@cache
def _weights_mark(file: str) -> bytes:
    parts = _parts_of(Network.load(SHIPPED / file))
    return _digest(max((part for part in parts if isinstance(part, np.ndarray)), key=np.size))


def _marks_of(part: object) -> Iterator[object]:
    if isinstance(part, type):
        yield from part.__mro__
    elif isinstance(part, np.ndarray) and part.dtype.kind == "f":
        yield _digest(part)
    elif isinstance(part, str | Compiled):
        yield part


def _digest(weights: Array) -> bytes:
    return hashlib.sha256(weights.astype(np.float32).tobytes()).digest()


def _parts_of(value: object) -> list[object]:
    """All that pickling reaches, which includes what a user's function names."""
    parts: list[object] = []

    class Visitor(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: object) -> None:
            parts.append(part)

    with suppress(Exception), users_modules_by_value():  # it may hold a lock or a file
        Visitor(io.BytesIO()).dump(value)
    return parts
