"""Forward passes, each written once. The same lines run in torch, in NumPy, and into ONNX.

They call `xp`, which is torch itself, or an `ArrayOps` around another library. Play has
quicker equivalents, from `sparse.py`, which the tests hold to these.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from rainbow_envs.core.record import Array

MAX_STATE_SIZE = 4096  # of a GRU
KERNELS = "the code that plays networks"  # as a first use announces it

Values = Any  # arrays or tensors
Parts = Mapping[str, Array]  # under torch's names, but with each weight as [inputs, outputs]
Remember = Callable[[Values], Values]


class Body(NamedTuple):
    """A network's weights, as a forward pass reaches them."""

    xp: Any
    part: Callable[[str], Values]
    layer: Callable[[str, Values], Values]
    trunk: Callable[[Values], Values]  # the hidden layers, and then any memory


#: From observations, as floats, to the logits and the trunk's features.
Forward = Callable[[Body, Values], tuple[Values, Values]]


def shared(body: Body, seen: Values) -> tuple[Values, Values]:
    features = body.trunk(seen * body.part("scale"))
    return body.layer("logits", features), features


def gru_step(xp: Any, now: Sequence[Values], past: Sequence[Values], state: Values) -> Values:
    """The next state, from the three gates' parts of the inputs and of the last state."""
    reset, keep = xp.sigmoid(now[0] + past[0]), xp.sigmoid(now[1] + past[1])
    return xp.lerp(xp.tanh(xp.addcmul(now[2], reset, past[2])), state, keep)


FORWARDS: dict[str, Forward] = {"shared": shared}  # a game's agents may declare more


class ArrayOps:
    """A library of the array API standard, with the functions of torch's that it lacks."""

    def __init__(self, library: ModuleType) -> None:
        self._library = library

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)

    def amin(self, values: Values, axis: int) -> Values:
        return self.min(values, axis=axis)

    def relu_(self, values: Values) -> Values:
        return self.maximum(values, 0.0)

    def sigmoid(self, values: Values) -> Values:
        return 0.5 + 0.5 * self.tanh(0.5 * values)

    def lerp(self, start: Values, end: Values, weight: Values) -> Values:
        return start + weight * (end - start)

    def addcmul(self, base: Values, one: Values, other: Values) -> Values:
        return base + one * other


class _NumPyOps(ArrayOps):
    def relu_(self, values: Values) -> Values:
        return np.maximum(values, 0, out=values)


NUMPY = _NumPyOps(np)


def linear(xp: Any, parts: Parts, name: str, values: Values) -> Values:
    outputs = xp.matmul(values, parts[f"{name}.weight"])
    if f"{name}.bias" in parts:
        outputs += parts[f"{name}.bias"]
    return outputs


def body_of(parts: Parts, remember: Remember = lambda features: features, xp: Any = NUMPY) -> Body:
    def trunk(values: Values) -> Values:
        depth = 0
        while f"trunk.{depth}.weight" in parts:
            values = xp.relu_(linear(xp, parts, f"trunk.{depth}", values))
            depth += 1
        return remember(values)

    return Body(xp, parts.__getitem__, partial(linear, xp, parts), trunk)


def recall(parts: Parts, features: Values, state: Values, xp: Any) -> tuple[Values, Values]:
    """The features with what the GRU adds to them, and its next state."""
    size = len(parts["memory.state.weight"])
    now, past = (
        [gates[:, gate * size : (gate + 1) * size] for gate in range(3)]
        for gates in (
            linear(xp, parts, "memory.inputs", features),
            linear(xp, parts, "memory.state", state),
        )
    )
    state = gru_step(xp, now, past, state)
    return features + linear(xp, parts, "memory.features", state), state
