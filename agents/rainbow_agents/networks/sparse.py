"""Layers that skip the inputs which are zero, for play.

Three quarters of an observation are zeros, and so are most units after a ReLU. A row costs the
same in a small batch as in a large one, and its result never depends on the other rows.
"""

from collections.abc import Callable
from itertools import count, takewhile

import numpy as np

from rainbow_agents.networks.architectures import KERNELS, Parts, Remember
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import compiled, inlined, kernel
from rainbow_envs.jit.intrinsics import count_bits
from rainbow_envs.jit.vectors import GROUP, LANES, add_rows, nonzero_floats, put_sums
from rainbow_envs.support.errors import InputError

RELU, LINEAR = 0.0, -np.inf  # the floor under a layer's outputs

#: From int8 observations, their masks and any memory, to the legal actions' logits and the values.
SparseForward = Callable[[Array, Array, Remember], tuple[Array, Array]]

_BLOCK = 64  # rows that use one slab of weights while it is in the cache
_CACHE_LINE = 64
_SLAB_COST = 16  # of beginning one, in lanes
_IS_CLEAR = ~np.arange(1 << GROUP)[:, None] >> np.arange(GROUP) & 1
_SET_BITS = _IS_CLEAR.argsort(kind="stable").astype(np.int32)  # of each number, and then the rest


class Layer:
    """Its weights are cut into slabs `[slab, input, lane]`, with zeros in any spare lanes."""

    def __init__(self, weight: Array, bias: Array | float = 0.0, floor: float = LINEAR) -> None:
        self.inputs, self.outputs = weight.shape
        lanes = min(LANES, key=lambda lanes: -(-self.outputs // lanes) * (lanes + _SLAB_COST))
        self.width = self.outputs + -self.outputs % lanes
        slabs = self.padded(weight).reshape(self.inputs, -1, lanes).swapaxes(0, 1)
        self.weights = _aligned(slabs)
        self.bias, self.floor = self.padded(np.zeros(self.outputs) + bias), floor

    def padded(self, values: Array) -> Array:
        """With a last axis that is as long as all the lanes."""
        out = np.zeros((*values.shape[:-1], self.width), np.float32)
        out[..., : self.outputs] = values
        return out

    def __call__(self, values: Array) -> Array:
        return self.all_lanes(values)[:, : self.outputs]

    def all_lanes(self, values: Array) -> Array:
        if values.shape[1:] != (self.inputs,):
            raise InputError(f"a layer reads {self.inputs} values a row, not {values.shape[1:]}")
        out = np.empty((len(values), self.width), np.float32)
        listed = np.empty((_BLOCK, 1 + self.inputs + GROUP), np.int32)
        values = np.ascontiguousarray(values, np.float32)
        _products(values, self.weights, self.bias, self.floor, listed, out)
        return out


def _aligned(values: Array) -> Array:
    """A copy that starts on a cache line, so that no vector lies across two."""
    room = np.empty(values.nbytes + _CACHE_LINE, np.uint8)
    copy = np.ndarray(values.shape, values.dtype, room, -room.ctypes.data % _CACHE_LINE)
    copy[...] = values
    return copy


@inlined
def list_nonzero(values: Array, out: Array) -> int:
    """Write where `values` are not zero, and return how many are. `out` has a group to spare."""
    found, whole = 0, len(values) // GROUP * GROUP
    for first in range(0, whole, GROUP):
        bits = nonzero_floats(values, first)
        put_sums(out, found, _SET_BITS[bits], first)
        found += count_bits(bits)
    for index in range(whole, len(values)):
        out[found] = index
        found += values[index] != 0
    return found


@compiled
def product(
    values: Array, listed: Array, weights: Array, start: Array, floor: float, out: Array
) -> None:
    """One row's pass through a `Layer`'s weights, from its `listed` values alone."""
    for slab in range(len(weights)):
        lane = slab * weights.shape[2]
        add_rows(out[lane:], start[lane:], weights[slab], values, listed, floor)


@kernel(KERNELS)
def _products(
    values: Array, weights: Array, bias: Array, floor: float, listed: Array, out: Array
) -> None:
    for first in range(0, len(values), _BLOCK):
        rows = min(_BLOCK, len(values) - first)
        for row in range(rows):
            listed[row, 0] = list_nonzero(values[first + row], listed[row][1:])
        for slab in range(len(weights)):
            lane = slab * weights.shape[2]
            for row in range(rows):
                own, sums = listed[row][1 : 1 + listed[row, 0]], out[first + row][lane:]
                add_rows(sums, bias[lane:], weights[slab], values[first + row], own, floor)


def weight_and_bias(parts: Parts, name: str) -> tuple[Array, Array]:
    weight = parts[f"{name}.weight"]
    return weight, np.zeros(weight.shape[1]) + parts.get(f"{name}.bias", 0)


def trunk_of(parts: Parts) -> list[tuple[Array, Array]]:
    names = takewhile(lambda name: f"{name}.weight" in parts, (f"trunk.{n}" for n in count()))
    return [weight_and_bias(parts, name) for name in names]


def heads(parts: Parts, layers: list[tuple[Array, ...]]) -> Layer:
    """Layers that read the trunk, side by side, and last the value, or 0 if there is none."""
    features = len(layers[0][0])
    value = weight_and_bias(parts, "value") if has_value(parts) else (np.zeros((features, 1)), [0])
    weights, biases = zip(*layers, value, strict=True)
    return Layer(np.hstack(weights), np.hstack(biases))


def has_value(parts: Parts) -> bool:
    return "value.weight" in parts and parts["value.weight"].shape[1:] == (1,)


class SparseLayers:
    """ReLU layers, then any memory, and then one layer for the logits and the value."""

    def __init__(self, parts: Parts, layers: list[tuple[Array, Array]]) -> None:
        self._hidden = [Layer(*each, RELU) for each in layers[:-1]]
        self._heads = heads(parts, [layers[-1]])

    def __call__(self, values: Array, masks: Array, remember: Remember) -> tuple[Array, Array]:
        for layer in self._hidden:
            values = layer(values)
        outputs = self._heads(remember(values))
        return outputs[:, :-1], outputs[:, -1]


def sparse_shared(parts: Parts) -> SparseForward:
    (weight, bias), *rest = *trunk_of(parts), weight_and_bias(parts, "logits")
    return SparseLayers(parts, [(weight * parts["scale"][:, None], bias), *rest])
