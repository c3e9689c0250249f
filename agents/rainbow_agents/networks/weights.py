"""Trained networks: run in NumPy, and stored as safetensors, which cannot hold code."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy

from rainbow_envs.core.layout import Layout
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import choice, format_version, number, table
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike, parse_json, read_bytes, write_atomically

VERSION = 1
MAX_BYTES = 512 << 20
MAX_TEMPERATURE = 10
SHIPPED = Path(__file__).parents[1] / "weights"
_KEY = "rainbow"
_ACTIVATIONS = ("relu", "tanh")


def read_tensors(path: PathLike) -> tuple[dict[str, Array], Any]:
    """A safetensors file's arrays, and the JSON header that `write_tensors` gave it."""
    data = read_bytes(path, MAX_BYTES)
    try:
        tensors = safetensors.numpy.load(data)
        length = int.from_bytes(data[:8], "little")
        header = json.loads(data[8 : 8 + length])["__metadata__"][_KEY]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or not written by rainbow-envs ({error})") from None
    return tensors, parse_json(header, f"the header of {path}")


def write_tensors(path: PathLike, tensors: dict[str, Array], header: dict[str, Any]) -> None:
    tensors = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    write_atomically(path, safetensors.numpy.save(tensors, {_KEY: json.dumps(header)}))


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
        header = {name: value for name, value in vars(self).items() if name != "layers"}
        write_tensors(path, self.tensors(), {"version": VERSION, **header})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        tensors, header = read_tensors(path)
        try:
            if isinstance(header, dict):
                format_version(header.pop("version", None), "the file", VERSION)
            keys = table(header, "the header", ("kind", "game", "options", "layout"), _OPTIONAL)
            network = cls(layers_in(tensors), **keys)
            network.kind = choice(network.kind, "kind", ("policy", "value"))
            network.temperature = number(network.temperature, "temperature", 0, MAX_TEMPERATURE)
            network.activation = choice(network.activation, "activation", _ACTIVATIONS)
        except InputError as error:
            raise InputError(f"{path} does not hold a policy: {error}") from None
        return network


_OPTIONAL = ("activation", "temperature", "notes")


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
