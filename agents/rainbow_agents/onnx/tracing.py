"""Recording NumPy code as an ONNX graph, so that no architecture is written again for export."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from rainbow_envs.core.record import Array

_OPSET, _IR_VERSION = 18, 8
_ROWS = 1009  # in the examples: a prime that no layer has, so that a shape's rows can be told
_FAR = 2**62  # beyond the end of any axis
_UFUNCS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "matmul": "MatMul",
    "maximum": "Max",
    "minimum": "Min",
    "greater": "Greater",
    "less": "Less",
    "equal": "Equal",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
    "tanh": "Tanh",
}


class Graph:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []

    def input(self, name: str, width: int, dtype: Any) -> "Traced":
        self._inputs.append(_info(name, example := np.zeros((_ROWS, width), dtype)))
        return Traced(self, name, example)

    def name_of(self, value: Any, dtype: Any = None) -> str:
        """Of a traced array or a constant, as this type."""
        if isinstance(value, Traced):
            return (value if dtype is None else value.astype(dtype)).name
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(self, operator: str, inputs: Sequence[Any], example: Array, **more: Any) -> "Traced":
        """An input is a name, a traced array or a constant. `example` is what NumPy gives."""
        names = [each if isinstance(each, str) else self.name_of(each) for each in inputs]
        name = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [name], **more))
        return Traced(self, name, example)

    def model(self, **outputs: "Traced") -> ModelProto:
        ends = [helper.make_node("Identity", [each.name], [name]) for name, each in outputs.items()]
        infos = [_info(name, each.example) for name, each in outputs.items()]
        graph = helper.make_graph(
            self._nodes + ends, "policy", self._inputs, infos, self._constants
        )
        return helper.make_model(
            graph,
            producer_name="rainbow-envs",
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
        )


def _info(name: str, example: Array) -> ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(example.dtype)
    return helper.make_tensor_value_info(name, kind, ["rows", *example.shape[1:]])


def _example(value: Any) -> Any:
    return value.example if isinstance(value, Traced) else value


class Traced(NDArrayOperatorsMixin):
    """Stands in for an array. NumPy works out each result's shape and type on an example."""

    def __init__(self, graph: Graph, name: str, example: Array) -> None:
        self.graph, self.name, self.example = graph, name, example
        self.shape, self.ndim, self.dtype = example.shape, example.ndim, example.dtype
        self._view_of: tuple[Traced, Any] | None = None

    def __len__(self) -> int:
        return len(self.example)

    def __array__(self, *args: Any, **kwargs: Any) -> Array:
        raise NotImplementedError("a traced array has no values")

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        if method != "__call__" or ufunc.__name__ not in _UFUNCS:
            return NotImplemented
        examples = [_example(each) for each in inputs]
        with np.errstate(all="ignore"):
            example = ufunc(*examples)
        names = [self.graph.name_of(each, np.result_type(*examples)) for each in inputs]
        result = self.graph.node(_UFUNCS[ufunc.__name__], names, example)
        if out is not None:
            out[0][:] = result
        return result if out is None else out[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in _FUNCTIONS:
            return NotImplemented
        return _FUNCTIONS[function](*args, **kwargs)

    def __getitem__(self, index: Any) -> "Traced":
        result, axis = self, 0
        for part in self._for_each_axis(index):
            example = result.example[(slice(None),) * axis + (part,)]
            if part is None:
                result = self.graph.node("Unsqueeze", [result, [axis]], example)
            elif not isinstance(part, slice):
                result = self.graph.node("Gather", [result, np.int64(part)], example, axis=axis)
            elif part != slice(None):
                bounds = [part.start or 0], [_FAR if part.stop is None else part.stop]
                cut = [result, *bounds, [axis], [part.step or 1]]
                result = self.graph.node("Slice", cut, example)
            axis += 1 if part is None or isinstance(part, slice) else np.ndim(part)
        view = Traced(self.graph, result.name, result.example)
        view._view_of = self, index
        return view

    def __setitem__(self, index: Any, value: Any) -> None:
        """Only a range of the last axis. What this is a view of changes too."""
        *before, columns = self._for_each_axis(index)
        if any(part != slice(None) for part in before) or getattr(columns, "step", 1) is not None:
            raise NotImplementedError(f"cannot trace an assignment to {index}")
        start, stop, _ = columns.indices(self.shape[-1])
        whole = value.astype(self.dtype)
        if (start, stop) != (0, self.shape[-1]):
            whole = _concatenate([self[..., :start], whole, self[..., stop:]], -1)
        self.name = whole.name
        if self._view_of is not None:
            self._view_of[0][self._view_of[1]] = self

    def _for_each_axis(self, index: Any) -> list[Any]:
        parts = list(index) if isinstance(index, tuple) else [index]
        at = next((n for n, part in enumerate(parts) if part is ...), len(parts))
        named = sum(part is not None and part is not ... for part in parts)
        return [*parts[:at], *[slice(None)] * (self.ndim - named), *parts[at + 1 :]]

    def astype(self, dtype: Any) -> "Traced":
        if dtype == self.dtype:
            return Traced(self.graph, self.name, self.example)
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.graph.node("Cast", [self], self.example.astype(dtype), to=kind)

    def reshape(self, *shape: Any) -> "Traced":
        example = self.example.reshape(*shape)
        sizes = [-1 if size % _ROWS == 0 else size for size in example.shape]
        return self.graph.node("Reshape", [self, sizes], example)

    def transpose(self, *axes: int) -> "Traced":
        order = normalize_axis_tuple(axes, self.ndim)
        return self.graph.node("Transpose", [self], self.example.transpose(order), perm=order)

    def swapaxes(self, one: int, other: int) -> "Traced":
        order = list(range(self.ndim))
        order[one], order[other] = order[other], order[one]
        return self.transpose(*order)

    def sum(self, axis: int) -> "Traced":
        return self.graph.node("ReduceSum", [self, [axis]], self.example.sum(axis), keepdims=0)

    def min(self, axis: int) -> "Traced":
        return self.graph.node("ReduceMin", [self, [axis]], self.example.min(axis), keepdims=0)

    def clip(self, low: Any, high: Any) -> Any:
        return np.minimum(np.maximum(self, low), high)


def _graph_of(values: Sequence[Any]) -> Graph:
    return next(each.graph for each in values if isinstance(each, Traced))


def _concatenate(arrays: Sequence[Any], axis: int = 0) -> Traced:
    graph, example = _graph_of(arrays), np.concatenate([_example(each) for each in arrays], axis)
    names = [graph.name_of(each, example.dtype) for each in arrays if _example(each).size]
    return graph.node("Concat", names, example, axis=axis)


def _split(array: Traced, cuts: Any, axis: int = 0) -> list[Traced]:
    edges = np.cumsum([0, *(part.shape[axis] for part in np.split(array.example, cuts, axis))])
    before = (slice(None),) * (axis % array.ndim)
    return [array[*before, start:stop] for start, stop in pairwise(edges.tolist())]


def _moveaxis(array: Traced, source: int, target: int) -> Traced:
    order = list(range(array.ndim))
    order.insert(target % array.ndim, order.pop(source))
    return array.transpose(*order)


def _where(condition: Any, chosen: Any, other: Any) -> Traced:
    graph = _graph_of([condition, chosen, other])
    example = np.where(_example(condition), _example(chosen), _example(other))
    names = [graph.name_of(each, example.dtype) for each in (chosen, other)]
    return graph.node("Where", [graph.name_of(condition, bool), *names], example)


#: With `_UFUNCS` and `Traced`'s methods, all that a forward pass may use.
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.amin: Traced.min,
    np.clip: Traced.clip,
    np.concatenate: _concatenate,
    np.hsplit: lambda array, cuts: _split(array, cuts, 1),
    np.hstack: lambda arrays: _concatenate(arrays, 1),
    np.moveaxis: _moveaxis,
    np.split: _split,
    np.where: _where,
}
