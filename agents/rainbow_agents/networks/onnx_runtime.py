"""Reading an ONNX model as data only, and running it. Needs the `onnx` extra."""

import math
import os
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rainbow_envs.core.record import Array
from rainbow_envs.seating.policy import MAX_MEMORY_SIZE
from rainbow_envs.support.checks import shown, whole_number
from rainbow_envs.support.errors import InputError, require_extra

require_extra("onnx", "onnx", "onnxruntime")

import onnx  # noqa: E402
import onnx.inliner  # noqa: E402
from google.protobuf.message import DecodeError, Message  # noqa: E402

# Of the others, some name a library to load or a Python function to call.
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
NEXT = "next_"  # before an input's name, the output that it is given at the seat's next action
_MAX_FIXED_ROWS = 1 << 16
_WHOLE = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"} | {
    f"tensor({name})": name for name in ("float16", "bool", *_WHOLE)
}


def checked_model(data: bytes, name: str) -> onnx.ModelProto:
    """A model that needs no other file, and no operator from outside the standard."""
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output:
        raise InputError(f"{name} is damaged, or is not an ONNX file")
    model.DiscardUnknownFields()  # so that the runtime is given nothing that was not looked at
    if model.functions:
        # The standard lets a function name another opset, if its operators are the same in both.
        versions = {opset.domain: opset.version for opset in model.opset_import}
        for opset in (each for function in model.functions for each in function.opset_import):
            opset.version = versions.get(opset.domain, opset.version)
        try:
            model = onnx.inliner.inline_local_functions(model)
        except Exception as error:  # its errors have no common base
            raise InputError(f"{name} is damaged: {' '.join(str(error).split())}") from None
    for part in _messages_in(model):
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            raise InputError(
                f"{name} keeps weights in another file, and a policy may read only its own; "
                "give torch.onnx.export external_data=False, or if you trust the file, "
                "join them with onnx.save(onnx.load(path), path)"
            )
        if isinstance(part, onnx.NodeProto) and part.domain not in _STANDARD_DOMAINS:
            raise InputError(
                f"{name} uses the custom operator {shown(f'{part.domain}.{part.op_type}')}, "
                "which could run any code; export it with standard operators"
            )
    return model


def _messages_in(message: Any) -> Iterator[Message]:
    """At any depth: tensors and nodes also lie in attributes, subgraphs and functions."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _messages_in(inner)


class _Input(NamedTuple):
    dtype: str
    shape: tuple[int, ...]  # of one row


class OnnxScorer:
    """Its memory holds the recurrent inputs, end to end."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._data: bytes = model.SerializeToString()
        self._session = _session_for(self._data)
        inputs = {each.name: each for each in self._session.get_inputs()}
        outputs = {each.name: each for each in self._session.get_outputs()}
        self._states = [name for name in inputs if name not in ("observation", "action_mask")]
        self._outputs = ["logits", *(NEXT + name for name in self._states)]
        if "observation" not in inputs or not outputs.keys() >= set(self._outputs):
            raise InputError(
                f"it has the inputs {shown(list(inputs))} and the outputs {shown(list(outputs))}; "
                "a policy takes observation and, if it likes, action_mask, and gives logits, "
                f"and {NEXT}X for any other input X"
            )
        rows = next(iter(inputs["observation"].shape), None)
        self._rows = whole_number(rows, "rows", 1, _MAX_FIXED_ROWS) if type(rows) is int else None
        self._inputs = {name: self._checked(each) for name, each in inputs.items()}
        self._edges = np.cumsum([0, *(math.prod(self._inputs[n].shape) for n in self._states)])
        self.memory_size = whole_number(self._edges[-1], "its memory's size", 0, MAX_MEMORY_SIZE)
        #: Of an observation, and of the logits. `None` where the file leaves one open.
        self.sizes = _width(inputs["observation"].shape), _width(outputs["logits"].shape)

    def _checked(self, given: Any) -> _Input:
        name, (rows, *row) = shown(given.name), given.shape or [None]
        if given.type not in _TYPES or (given.name, given.type) == ("observation", "tensor(bool)"):
            raise InputError(f"its input {name} is a {given.type}; export it as float32")
        is_state = given.name in self._states
        fits = all(type(size) is int for size in row) if is_state else len(row) == 1
        if not fits or self._rows != (rows if type(rows) is int else None):
            raise InputError(
                f"its input {name} has the shape {shown(given.shape)}; every input needs the same "
                "first axis, for the rows, and then the fixed size of a row"
            )
        return _Input(_TYPES[given.type], tuple(row) if is_state else (-1,))

    def onnx_weights(self) -> list[Array]:
        parts = _messages_in(onnx.load_model_from_string(self._data))
        return [onnx.numpy_helper.to_array(t) for t in parts if isinstance(t, onnx.TensorProto)]

    def check_carried(self) -> None:
        """A weights file's graph reads no masks, and must run."""
        if "action_mask" in self._inputs or not self.sizes[0]:
            raise InputError("its graph must take observations of one size, and no action_mask")
        seen, memory = (
            np.zeros((1, size), np.float32) for size in (self.sizes[0], self.memory_size)
        )
        try:
            logits = self(seen, seen, memory)
        except Exception as error:  # its errors have no common base
            raise InputError(f"its graph fails: {' '.join(str(error).split())}") from None
        if logits.ndim != 2:
            raise InputError(f"its graph gives logits of shape {logits.shape} for one row")

    def __call__(self, observations: Array, masks: Array, memory: Array) -> Array:
        return self._outputs_for(observations, masks, memory, [])[0]

    def with_critic(
        self, observations: Array, masks: Array, memory: Array
    ) -> tuple[Array, Array | None]:
        """The logits, and its output `value` if it has that, with one number a row."""
        names = [each.name for each in self._session.get_outputs() if each.name == "value"]
        logits, *value = self._outputs_for(observations, masks, memory, names)
        return logits, value[0].ravel() if value and value[0].size == len(masks) else None

    def _outputs_for(
        self, observations: Array, masks: Array, memory: Array, more: list[str]
    ) -> list[Array]:
        if self._rows is None:
            return self._run(observations, masks, memory, more)
        # Exported with no dynamic axis, it takes just so many rows. A last piece repeats some.
        pieces = []
        for first in range(0, len(masks), self._rows):
            count = min(self._rows, len(masks) - first)
            rows = first + np.arange(self._rows) % count
            state = memory[rows]
            outputs = self._run(observations[rows], masks[rows], state, more)
            pieces.append([np.atleast_1d(output)[:count] for output in outputs])
            memory[first : first + count] = state[:count]
        return [np.concatenate(output) for output in zip(*pieces, strict=True)]

    def _run(
        self, observations: Array, masks: Array, memory: Array, more: list[str]
    ) -> list[Array]:
        states = [memory[:, start:stop] for start, stop in pairwise(self._edges)]
        given = {"observation": observations, "action_mask": masks}
        given |= dict(zip(self._states, states, strict=True))
        feed = {
            name: np.ascontiguousarray(given[name], dtype).reshape(len(masks), *shape)
            for name, (dtype, shape) in self._inputs.items()
        }
        logits, *rest = self._session.run([*self._outputs, *more], feed)
        after, others = rest[: len(states)], rest[len(states) :]
        for name, state, values in zip(self._states, states, after, strict=True):
            if values.shape != feed[name].shape:
                raise InputError(
                    f"{NEXT}{name} has the shape {values.shape}, not {feed[name].shape}"
                )
            state[:] = values.reshape(state.shape)
        return [np.asarray(logits), *others]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_session": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _session=_session_for(state["_data"]))


def _width(shape: list[Any]) -> int | None:
    """One number a row is no width: trying the network out will say what is wrong with that."""
    return shape[-1] if shape[1:] and type(shape[-1]) is int and shape[-1] > 1 else None


def _session_for(data: bytes) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports its use over the network
    import onnxruntime

    if os.environ["ORT_DISABLE_TELEMETRY"] != "0":
        onnxruntime.disable_telemetry_events()  # on Windows, which ignores the variable
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1  # which keeps the rounding the same in every process
    settings.log_severity_level = 4  # its errors are raised as well
    settings.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        return onnxruntime.InferenceSession(data, settings, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no common base
        raise InputError(f"ONNX Runtime refuses it: {' '.join(str(error).split())}") from None
