"""Running a small network on one input inside a compiled search, where NumPy is out of reach."""

import numpy as np

from rainbow_agents.networks.weights import Network
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import compiled
from rainbow_envs.support.errors import InputError

Layers = tuple[Array, ...]

_BLOCK = 8  # loops over a multiple of this many units become vector instructions


def packed(network: Network) -> Layers:
    """Each layer as one array: the weight, then the bias, widened with zeros to whole blocks."""
    if network.activation != "relu":
        raise InputError(f"a search needs a relu network, not {network.activation}")
    layers = (np.vstack(layer) for layer in network.layers)
    return tuple(
        np.ascontiguousarray(np.pad(layer, [(0, 0), (0, -layer.shape[1] % _BLOCK)]), np.float32)
        for layer in layers
    )


def units_for(layers: Layers) -> Array:
    """Room for `forward` to work in."""
    return np.zeros((1 + len(layers), max(max(layer.shape) for layer in layers)), np.float32)


@compiled
def _apply(inputs: Array, layer: Array, outputs: Array) -> None:
    width, bias = layer.shape[1] // _BLOCK * _BLOCK, len(layer) - 1
    for unit in range(width):
        outputs[unit] = layer[bias, unit]
    for row in range(bias):
        value = inputs[row]
        if value > 0:
            for unit in range(width):
                outputs[unit] += value * layer[row, unit]


@compiled
def forward(layers: Layers, inputs: Array, units: Array) -> None:
    """Leave the outputs in `units[0]`. No input may be negative."""
    last = len(layers)
    for index in range(len(layers[0]) - 1):
        units[last, index] = inputs[index]
    for depth in range(last):
        _apply(units[last - depth], layers[depth], units[last - depth - 1])
