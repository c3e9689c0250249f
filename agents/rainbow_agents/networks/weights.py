"""Trained networks: run without torch, and stored as weights files."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rainbow_agents.networks.architectures import NUMPY, Remember, Values, body_of, linear, recall
from rainbow_agents.networks.by_game import forward_passes, sparse_forward_passes
from rainbow_agents.networks.damage_in_v1 import SHIPPED as SHIPPED
from rainbow_agents.networks.inputs import (
    Stage,
    checked_memory,
    memory_size,
    prepared,
    restored,
    stored,
)
from rainbow_agents.networks.sparse import SparseForward, SparseLayers, has_value
from rainbow_agents.networks.tensors import GRAPH_VERSION, read_tensors, write_tensors
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.house_rules import house_rules
from rainbow_envs.core.layout import Layout
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import choice, flag, number, table, whole_number
from rainbow_envs.support.errors import InputError, prefix_errors
from rainbow_envs.support.files import PathLike

if TYPE_CHECKING:
    from rainbow_agents.networks.onnx_runtime import OnnxScorer

MAX_TEMPERATURE = 10
ONNX = "onnx"  # the architecture of a user's network
_MODULE = "module."  # in a file, before the names of its weights
_ACTIVATIONS = ("relu", "tanh")
_REQUIRED = ("kind", "game", "options", "layout")
_OPTIONAL = (
    *("activation", "temperature", "notes", "house_rules"),
    *("inputs", "architecture", "restless"),
)
_NOT_A_PART = re.compile(r"(inputs\.)?\d+\.")  # the layers and the stages


@dataclass
class Network:
    """An "mlp" is its layers, each `(weight[inputs, outputs], bias)`. Others have only parts."""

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
    architecture: str = "mlp"
    #: By name: another architecture's arrays, those of a memory, and those of a value head.
    parts: dict[str, Array] = field(default_factory=dict)
    restless: bool = False  # its temperature rises while no card is drawn
    #: Of the architecture "onnx": the model that plays. The parts are then its torch module's.
    graph: bytes = field(default=b"", repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update({"parts": {}} | saved)  # which an older pickle lacks

    def _graph_scorer(self) -> "OnnxScorer":
        from rainbow_agents.networks.onnx_runtime import OnnxScorer, checked_model  # an extra

        made_from, scorer = vars(self).get("_scorer", (None, None))
        if not isinstance(scorer, OnnxScorer) or made_from is not self.graph:
            scorer = OnnxScorer(checked_model(self.graph, "its graph"))
            vars(self)["_scorer"] = self.graph, scorer
        return scorer

    def _sparse_forward(self) -> SparseForward | None:
        """It holds a copy of the weights, which `take_up` replaces and nothing edits in place."""
        layers, parts, sparse = vars(self).get("_sparse", (None, None, None))
        if layers is not self.layers or parts is not self.parts:
            if self.architecture == "mlp":
                sparse = (
                    SparseLayers(self.parts, self.layers) if self.activation == "relu" else None
                )
            else:
                make = sparse_forward_passes(find_game(self.game)).get(self.architecture)
                sparse = make(self.parts) if make else None
            vars(self)["_sparse"] = self.layers, self.parts, sparse
        return None if self.inputs else sparse  # normalized inputs are seldom zero

    @property
    def is_sparse_throughout(self) -> bool:
        return not self.memory_size and self._sparse_forward() is not None

    @property
    def num_inputs(self) -> int:
        if self.architecture == ONNX:
            return self._graph_scorer().sizes[0] or 0
        return len(self.layers[0][0] if self.architecture == "mlp" else self.parts["scale"])

    @property
    def num_outputs(self) -> int:
        inputs, state = np.zeros((1, self.num_inputs)), np.zeros((1, self.state_size), np.float32)
        return int(self(inputs, state).shape[1])

    @property
    def state_size(self) -> int:
        """Of its GRU or its graph; 0 if it has none."""
        if self.graph:
            return self._graph_scorer().memory_size
        return len(self.parts.get("memory.state.weight", ()))

    @property
    def memory_size(self) -> int:
        """The floats that each seat keeps: stacked frames, and then the GRU's state."""
        return memory_size(self.inputs) + self.state_size

    @property
    def mixed_options(self) -> dict[str, Any]:
        """Those that a share of its games were played under."""
        mixed = self.notes.get("mixed_options")
        return mixed if isinstance(mixed, dict) else {}

    def logits(self, observations: Array, memory: Array | None = None) -> Array:
        """A policy's whole way from observations. `memory` is edited in place."""
        memory = checked_memory(memory, len(observations), self.memory_size)
        inputs, kept = prepared(self.inputs, observations, memory)
        logits, state = self.forward(inputs, memory[:, memory_size(self.inputs) :])
        memory[:] = np.hstack([*kept, state])
        return np.asarray(logits)

    def logits_and_values(
        self, observations: Array, masks: Array, memory: Array | None = None
    ) -> tuple[Array, Array | None]:
        """As `logits`, but only those of legal actions need be right, and with each row's value.

        That is several times quicker. The values are `None` unless they come from its own trunk.
        """
        sparse = self._sparse_forward()
        if sparse is None or observations.dtype != np.int8:
            return self.logits(observations, memory), None
        state = checked_memory(memory, len(observations), self.state_size)

        def remember(features: Array) -> Array:
            if self.state_size:
                features, state[:] = recall(self.parts, features, state, NUMPY)
            return features

        logits, values = sparse(observations, masks, remember)
        if not has_value(self.parts):
            return logits, None
        if "memory.value.weight" in self.parts:
            values = values + linear(NUMPY, self.parts, "memory.value", state)[:, 0]
        return logits, values

    def __call__(self, inputs: Array, state: Array | None = None) -> Array:
        """The outputs, for inputs that are past the stages."""
        state = checked_memory(state, len(inputs), self.state_size)
        outputs: Array = self.forward(inputs, state)[0]
        return outputs

    def forward(self, inputs: Values, state: Values, xp: Any = NUMPY) -> tuple[Values, Values]:
        """The outputs and the next state."""

        def remember(features: Values) -> Values:
            nonlocal state
            if self.state_size:
                features, state = recall(self.parts, features, state, xp)
            return features

        values = inputs.astype(xp.float32)
        if self.architecture == "mlp":
            outputs = self.finish(xp.matmul(values, self.layers[0][0]), remember, xp)
        elif self.architecture == ONNX:
            outputs = self._graph_scorer()(values, values[:, :0], state := state.copy())
        else:
            forward = forward_passes(find_game(self.game))[self.architecture]
            outputs, _ = forward(body_of(self.parts, remember, xp), values)
        return outputs, state

    def finish(
        self, values: Values, remember: Remember = lambda features: features, xp: Any = NUMPY
    ) -> Values:
        """The outputs, from the inputs' product with the first weight. Overwrites `values`."""
        values += self.layers[0][1]
        for depth, (weight, bias) in enumerate(self.layers[1:], 2):
            values = xp.relu_(values) if self.activation == "relu" else xp.tanh(values)
            values = xp.matmul(remember(values) if depth == len(self.layers) else values, weight)
            values += bias
        return values

    def tensors(self, prefix: str = "") -> dict[str, Array]:
        if self.architecture == ONNX:
            weights = {prefix + _MODULE + name: array for name, array in self.parts.items()}
            return weights | {prefix + "graph": np.frombuffer(self.graph, np.uint8)}
        return {prefix + name: array for name, array in self.parts.items()} | {
            f"{prefix}{index}.{part}": array
            for index, layer in enumerate(self.layers)
            for part, array in zip(("weight", "bias"), layer, strict=True)
        }

    def take_up(self, tensors: dict[str, Array], prefix: str = "") -> None:
        """The reverse of `tensors`."""
        own = {key.removeprefix(prefix): tensors[key] for key in tensors if key.startswith(prefix)}
        self.layers = layers_in(tensors, prefix) if self.architecture == "mlp" else []
        if self.architecture == ONNX:
            self.graph = own["graph"].tobytes() if "graph" in own else b""
            self.parts = {k.removeprefix(_MODULE): own[k] for k in own if k.startswith(_MODULE)}
            return  # a module's buffers may well hold infinities
        self.parts = {key: own[key].astype(np.float32) for key in own if not _NOT_A_PART.match(key)}
        for name, part in self.parts.items():
            if not np.isfinite(part).all():
                raise InputError(f"{name} holds values that are not finite")

    def save(self, path: PathLike) -> None:
        stages, tensors = stored(self.inputs)
        tensors |= self.tensors()
        header = {name: getattr(self, name) for name in (*_REQUIRED, *_OPTIONAL)}
        header["inputs"] = stages
        with prefix_errors(f"{path} is not written, since it would not load"):
            self._from(tensors, header)
        write_tensors(path, tensors, header | ({"version": GRAPH_VERSION} if self.graph else {}))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        tensors, header = read_tensors(path)
        with prefix_errors(f"{path} does not hold a policy"):
            network = cls._from(tensors, header)
        network.is_shipped = Path(path).parent == SHIPPED
        return network

    @classmethod
    def _from(cls, tensors: dict[str, Array], header: dict[str, Any]) -> Self:
        keys = table(header, "the header", _REQUIRED, _OPTIONAL)
        network = cls([], **keys)
        if network.architecture != "mlp":
            known = ["mlp", ONNX, *forward_passes(find_game(network.game))]
            network.architecture = choice(network.architecture, "architecture", known)
        network.take_up(tensors)
        network.kind = choice(network.kind, "kind", ("policy", "value"))
        network.temperature = number(network.temperature, "temperature", 0, MAX_TEMPERATURE)
        network.restless = flag(network.restless, "restless")
        network.activation = choice(network.activation, "activation", _ACTIVATIONS)
        if network.architecture == ONNX:
            network._graph_scorer().check_carried()
        try:
            whole_number(network.num_outputs, "the number of its outputs", 1, 1 << 20)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"its parts do not fit together ({error})") from None
        network.inputs = restored(network.inputs, tensors, network.num_inputs)
        if network.state_size and len(network.layers) == 1:
            raise InputError("a memory needs a hidden layer before it")
        if network.kind == "value" and (network.inputs or network.parts or network.graph):
            raise InputError("a value network reads its features as they are, with its layers")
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


def policy_network(spec: GameSpec, options: BaseOptions, *layers: tuple[Array, Array]) -> Network:
    """One that was trained at this table, under the house rules that are in force."""
    layout, rules = spec.encoding(options).observation.describe(), house_rules(spec, options)
    return Network(list(layers), "policy", spec.id, options.to_dict(), layout, house_rules=rules)


def shipped_file(spec: GameSpec, name: str) -> Path:
    return SHIPPED / f"{spec.id}-{name}.safetensors"


def shipped_ppo(spec: GameSpec, players: int) -> Path:
    return shipped_file(spec, f"ppo-{players}p")


def value_network(given: Network | None, shipped_name: str, layout: Layout) -> Network:
    """`given`, or else the shipped network of that name, checked to score rows of `layout`."""
    network = given or Network.load(SHIPPED / f"{shipped_name}.safetensors")
    sizes = network.num_inputs, network.num_outputs
    if network.layout != layout.describe() or sizes != (layout.size, 1):
        raise InputError(f"these weights do not read the features of {shipped_name}")
    return network
