"""The forward pass of each architecture, in NumPy. `rainbow_training.ppo` has their torch twins.

One takes a network's parts, observations as floats, and `remember`, which it calls once on its
trunk's features. It gives the logits. The export to ONNX traces these, so they are plain NumPy.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from rainbow_agents.celestial_rainbows.table_network import Shape, TableParts, table_outputs
from rainbow_envs.core.record import Array

MAX_STATE_SIZE = 4096  # of a GRU

Parts = Mapping[str, Array]  # under torch's names, but with each weight as [inputs, outputs]
Remember = Callable[[Array], Array]
Forward = Callable[[Parts, Array, Remember], Array]


def linear(parts: Parts, name: str, values: Array) -> Array:
    outputs: Array = values @ parts[f"{name}.weight"]
    if f"{name}.bias" in parts:
        outputs += parts[f"{name}.bias"]
    return outputs


def relu(values: Array) -> Array:
    rectified: Array = np.maximum(values, 0)
    return rectified


def trunk(parts: Parts, values: Array) -> Array:
    depth = 0
    while f"trunk.{depth}.weight" in parts:
        values = relu(linear(parts, f"trunk.{depth}", values))
        depth += 1
    return values


def recall(parts: Parts, features: Array, memory: Array) -> Array:
    """One step of a GRU, whose state is added to the features. `memory` is edited in place."""
    now = np.hsplit(linear(parts, "memory.inputs", features), 3)
    past = np.hsplit(linear(parts, "memory.state", memory), 3)
    reset, keep = (0.5 + 0.5 * np.tanh(0.5 * (now[gate] + past[gate])) for gate in range(2))
    fresh = np.tanh(now[2] + reset * past[2])
    memory[:] = state = fresh + keep * (memory - fresh)
    informed: Array = features + linear(parts, "memory.features", state)
    return informed


def shared(parts: Parts, seen: Array, remember: Remember) -> Array:
    return linear(parts, "logits", remember(trunk(parts, seen * parts["scale"])))


def table(parts: Parts, seen: Array, remember: Remember) -> Array:
    return _table(parts, seen, remember)[0]


def table_with_values(parts: Parts, seen: Array) -> tuple[Array, Array]:
    """For a search, on a network with no memory."""
    logits, features = _table(parts, seen, lambda features: features)
    return logits, linear(parts, "value", features)[:, 0]


def _table(parts: Parts, seen: Array, remember: Remember) -> tuple[Array, Array]:
    def features(values: Array) -> Array:
        return remember(trunk(parts, values))

    shape, layer = Shape.of(len(parts["logits.bias"])), partial(linear, parts)
    net = TableParts(np, shape, parts["scale"], parts["colors"], layer, relu, features)
    return table_outputs(net, seen)


#: Beside these there is "mlp", which is a `Network`'s own layers.
FORWARDS: dict[str, Forward] = {"shared": shared, "table": table}
ARCHITECTURES = ("mlp", *FORWARDS)
#: For an architecture that reads the fields of one game, that game's name.
MADE_FOR = {"table": "celestial_rainbows"}
