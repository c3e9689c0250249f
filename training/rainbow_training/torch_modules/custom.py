"""A user's own network: making it, and checking what it gives."""

import traceback
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from rainbow_envs.core.layout import Encoding
from rainbow_envs.seating.policy import MAX_MEMORY_SIZE, POLICY_FAILURES, failure
from rainbow_envs.support.checks import shown, whole_number
from rainbow_envs.support.errors import InputError

#: A module's class, or any function from an encoding to a module.
NetworkFactory = Callable[[Encoding], nn.Module]

_TRIAL_ROWS = 3
_LIBRARIES = "rainbow_", "torch", "numpy", "onnx", "functools", "contextlib"


def memory_size_of(module: nn.Module) -> int:
    return whole_number(getattr(module, "memory_size", 0), "its memory_size", 0, MAX_MEMORY_SIZE)


def make_network(factory: NetworkFactory, encoding: Encoding) -> nn.Module:
    """It has been called once, which also gives a lazy module its weights."""
    try:
        module = factory(encoding)
    except POLICY_FAILURES as error:
        raise InputError(f"network(encoding) {one_line(error)}") from error
    if not isinstance(module, nn.Module):
        raise InputError(f"network(encoding) must give a torch.nn.Module, not {shown(module)}")
    try:
        _try_out(module, encoding)
    except InputError as error:
        raise InputError(f"cannot train {type(module).__name__}: {error}") from error.__cause__
    return module


def one_line(error: BaseException) -> str:
    """What a user's code did, and at which line of theirs."""
    where = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if not frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
            where = f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return failure(error).strip().splitlines()[0] + where


def _try_out(module: nn.Module, encoding: Encoding) -> None:
    rows, memory_size = _TRIAL_ROWS, memory_size_of(module)
    inputs = [torch.zeros(rows, size) for size in (encoding.observation.size, memory_size) if size]
    wanted: dict[str, list[tuple[int, ...]]]
    wanted = {"logits": [(rows, encoding.num_actions)], "value": [(rows,), (rows, 1)]}
    wanted |= {"next memory": [(rows, memory_size)]} if memory_size else {}
    try:
        with torch.no_grad():
            outputs = module.eval()(*inputs)
    except POLICY_FAILURES as error:
        shapes = " and ".join(str(tuple(each.shape)) for each in inputs)
        raise InputError(f"given floats of shape {shapes}, it {one_line(error)}") from error
    if not isinstance(outputs, tuple | list) or len(outputs) != len(wanted):
        fix = "" if memory_size else "; one that remembers needs the attribute memory_size"
        raise InputError(f"its forward must return ({', '.join(wanted)}){fix}")
    for (name, shapes_allowed), output in zip(wanted.items(), outputs, strict=True):
        if not isinstance(output, Tensor) or output.shape not in shapes_allowed:
            given = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise InputError(
                f"for {rows} rows its {name} must have the shape {shapes_allowed[0]}, not {given}"
            )
    if not any(weight.requires_grad for weight in module.parameters()):
        raise InputError("it has no weights to learn; keep a list of layers in a ModuleList")
