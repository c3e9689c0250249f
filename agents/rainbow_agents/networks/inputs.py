"""What happens to an observation on its way to a network, as it did in training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from rainbow_agents.networks.architectures import NUMPY, Values
from rainbow_envs.core.layout import Layout
from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import choice, items, number, table, whole_number
from rainbow_envs.support.errors import InputError

_MAX_STAGES = 16
_MAX_FRAMES = 1024


class Moments(Protocol):
    """SB3's running statistics are such, so a model that goes on training stays in step."""

    @property
    def mean(self) -> Array: ...

    @property
    def var(self) -> Array: ...


class _StoredMoments(NamedTuple):
    mean: Array
    var: Array


@dataclass(frozen=True)
class Normalize:
    """SB3's `VecNormalize`."""

    moments: Moments
    epsilon: float
    clip: float

    def __call__(self, values: Values, xp: Any) -> Values:
        scores = (values - self.moments.mean) / np.sqrt(self.moments.var + self.epsilon)
        return xp.clip(scores, -self.clip, self.clip).astype(xp.float32)


@dataclass(frozen=True)
class Stack:
    """SB3's `VecFrameStack`: oldest first, with zeros for the frames before the deal."""

    frames: int
    width: int  # of one frame

    @property
    def memory_size(self) -> int:
        return (self.frames - 1) * self.width


Stage: TypeAlias = Normalize | Stack


def memory_size(stages: Sequence[Stage]) -> int:
    """The floats that the stages keep for each seat. They also add as many inputs."""
    return sum(stage.memory_size for stage in stages if isinstance(stage, Stack))


def prepared(
    stages: Sequence[Stage], values: Values, memory: Values, xp: Any = NUMPY
) -> tuple[Values, list[Values]]:
    """`values` after each stage, and the pieces of what the start of `memory` becomes."""
    kept, start = [], 0
    for stage in stages:
        if isinstance(stage, Normalize):
            values = stage(values, xp)
        elif stage.memory_size:
            values = xp.concat([memory[:, start : start + stage.memory_size], values], axis=1)
            kept.append(values[:, stage.width :])
            start += stage.memory_size
    return values, kept


def checked_memory(memory: Array | None, rows: int, size: int) -> Array:
    if memory is None and size:
        raise InputError(f"this policy has a memory: pass it a third argument, {size} floats a row")
    return np.zeros((rows, 0), np.float32) if memory is None else memory


def seen_without_memory(layout: Layout) -> Array:
    """0 for each entry that the option `memory=False` blanks, and 1 for the rest."""
    kept = np.ones(layout.size, np.int8)
    for field in layout.fields:
        kept[layout.slices[field.name]] = not field.is_memory
    return kept


def stored(stages: Sequence[Stage]) -> tuple[list[dict[str, Any]], dict[str, Array]]:
    """The stages as JSON values and arrays, which `restored` reads back."""
    entries: list[dict[str, Any]] = []
    tensors = {}
    for index, stage in enumerate(stages):
        if isinstance(stage, Stack):
            entries.append({"kind": "stack", "frames": stage.frames, "width": stage.width})
        else:
            entries.append({"kind": "normalize", "epsilon": stage.epsilon, "clip": stage.clip})
            tensors[f"inputs.{index}.mean"] = stage.moments.mean
            tensors[f"inputs.{index}.var"] = stage.moments.var
    return entries, tensors


def restored(entries: object, tensors: dict[str, Array], outputs: int) -> tuple[Stage, ...]:
    """Stages that end in `outputs` values a row."""
    stages: list[Stage] = []
    for index, entry in reversed(list(enumerate(items(entries, "inputs", 0, _MAX_STAGES)))):
        name = f"inputs.{index}"
        keys = table(entry, name, ["kind"], ["frames", "width", "epsilon", "clip"])
        if choice(keys["kind"], "kind", ("stack", "normalize")) == "stack":
            frames = whole_number(keys.get("frames"), "frames", 1, _MAX_FRAMES)
            width = whole_number(keys.get("width"), "width", 1, outputs)
            fits, outputs = frames * width == outputs, width
            stages.append(Stack(frames, width))
        else:
            mean, var = (tensors.get(f"{name}.{part}", np.zeros(())) for part in ("mean", "var"))
            epsilon = number(keys.get("epsilon"), "epsilon", 0, np.inf)
            fits = mean.shape == var.shape == (outputs,)
            fits = fits and bool(np.isfinite(mean).all() and (var + epsilon > 0).all())
            clip = number(keys.get("clip"), "clip", 0, np.inf)
            stages.append(Normalize(_StoredMoments(mean, var), epsilon, clip))
        if not fits:
            raise InputError(f"{name} does not fit what follows it")
    return tuple(reversed(stages))
