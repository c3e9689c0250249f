"""Trained networks: run in NumPy, and stored as weights files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from rainbow_agents.networks.inputs import Stage, restored, stored
from rainbow_agents.networks.tensors import read_tensors, write_tensors
from rainbow_agents.networks.unsummed import SHIPPED
from rainbow_envs.core.layout import Layout
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import choice, number, table
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike

__all__ = ["MAX_TEMPERATURE", "SHIPPED", "Network", "layers_in", "shipped_ppo", "value_network"]

MAX_TEMPERATURE = 10
_ACTIVATIONS = ("relu", "tanh")
_REQUIRED = ("kind", "game", "options", "layout")
_OPTIONAL = ("activation", "temperature", "notes", "house_rules", "inputs")


@dataclass
class Network:
    """A multilayer perceptron. Each layer is `(weight[inputs, outputs], bias)`."""

    layers: list[tuple[Array, Array]]
    kind: str  # "policy" scores actions from an observation; "value" scores a champion's moves
    game: str
    options: dict[str, Any]  # that it was trained with
    layout: list[list[Any]]  # of its input
    activation: str = "relu"
    temperature: float = 0.0  # at which a policy draws its actions
    notes: dict[str, Any] = field(default_factory=dict)  # such as the command that made it
    house_rules: dict[str, str] = field(default_factory=dict)  # that it was trained under
    inputs: tuple[Stage, ...] = ()  # between the observation and the first layer
    is_shipped: bool = False

    def __call__(self, inputs: Array) -> Array:
        weight, _ = self.layers[0]
        return self.finish(inputs.astype(np.float32) @ weight)

    def finish(self, values: Array) -> Array:
        """The outputs, from the inputs' product with the first weight. Overwrites `values`."""
        values += self.layers[0][1]
        for weight, bias in self.layers[1:]:
            if self.activation == "relu":
                np.maximum(values, 0, out=values)
            else:
                np.tanh(values, out=values)
            values = values @ weight
            values += bias
        return values

    def tensors(self, prefix: str = "") -> dict[str, Array]:
        return {
            f"{prefix}{index}.{part}": array
            for index, layer in enumerate(self.layers)
            for part, array in zip(("weight", "bias"), layer, strict=True)
        }

    def save(self, path: PathLike) -> None:
        stages, tensors = stored(self.inputs)
        tensors |= self.tensors()
        header = {name: getattr(self, name) for name in (*_REQUIRED, *_OPTIONAL)}
        header["inputs"] = stages
        try:
            self._from(tensors, header)
        except InputError as error:
            raise InputError(f"{path} is not written, since it would not load: {error}") from None
        write_tensors(path, tensors, header)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        tensors, header = read_tensors(path)
        try:
            network = cls._from(tensors, header)
        except InputError as error:
            raise InputError(f"{path} does not hold a policy: {error}") from None
        network.is_shipped = Path(path).parent == SHIPPED
        return network

    @classmethod
    def _from(cls, tensors: dict[str, Array], header: dict[str, Any]) -> Self:
        keys = table(header, "the header", _REQUIRED, _OPTIONAL)
        network = cls(layers_in(tensors), **keys)
        network.kind = choice(network.kind, "kind", ("policy", "value"))
        network.temperature = number(network.temperature, "temperature", 0, MAX_TEMPERATURE)
        network.activation = choice(network.activation, "activation", _ACTIVATIONS)
        network.inputs = restored(network.inputs, tensors, len(network.layers[0][0]))
        if network.inputs and network.kind == "value":
            raise InputError("a value network reads its features as they are")
        network.options = network.options if isinstance(network.options, dict) else {}
        for name in ("notes", "house_rules"):
            if not isinstance(getattr(network, name), dict):
                raise InputError(f"its {name} are not a table")
        return network


def layers_in(tensors: dict[str, Array], prefix: str = "") -> list[tuple[Array, Array]]:
    layers: list[tuple[Array, Array]] = []
    while (name := f"{prefix}{len(layers)}") + ".weight" in tensors:
        weight, bias = tensors[f"{name}.weight"], tensors.get(f"{name}.bias", np.zeros(()))
        follows = not layers or layers[-1][1].shape == weight.shape[:1]
        if weight.ndim != 2 or bias.shape != weight.shape[1:] or not follows:
            raise InputError(f"the shapes of layer {name} do not fit together")
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise InputError(f"layer {name} holds values that are not finite")
        layers.append((weight.astype(np.float32), bias.astype(np.float32)))
    if not layers:
        raise InputError("it has no layers")
    return layers


def shipped_ppo(spec: GameSpec, players: int) -> Path:
    return SHIPPED / f"{spec.id}-ppo-{players}p.safetensors"


def value_network(given: Network | None, shipped_name: str, layout: Layout) -> Network:
    """`given`, or else the shipped network of that name, checked to score rows of `layout`."""
    network = given or Network.load(SHIPPED / f"{shipped_name}.safetensors")
    sizes = len(network.layers[0][0]), len(network.layers[-1][1])
    if network.layout != layout.describe() or sizes != (layout.size, 1):
        raise InputError(f"these weights do not read the features of {shipped_name}")
    return network
