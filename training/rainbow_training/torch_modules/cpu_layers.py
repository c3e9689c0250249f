"""Quicker ways through a network's layers on a CPU, which any network is given while it trains.

On x86 torch multiplies matrices with MKL, which leaves much of an AMD processor unused. NumPy's
library chooses its routines by what the processor can do, whoever made it.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rainbow_envs.core.record import Array
from rainbow_training.torch_modules.architectures import RIVAL_WIDTH, Forecast, Table
from rainbow_training.torch_modules.cpu_pricing import priced_logits

Forwards = Mapping[nn.Module, Callable[..., Any]]

_FEWEST_PRODUCTS = 1 << 23  # that repay a call into Python on the way back


def cpu_forwards(network: nn.Module) -> Forwards:
    """Each gives what the module's own `forward` would, up to rounding."""
    forwards: dict[nn.Module, Callable[..., Any]] = {}
    for module in network.modules():
        if type(module) is nn.Linear and "forward" not in vars(module):
            forwards.setdefault(module, partial(_linear, module, 0))
        elif type(module) is Table:
            forwards[module] = partial(Table.forward, module, price=priced_logits)
            forwards[module.trunk[0]] = partial(_linear, module.trunk[0], len(module.scale))
        elif type(module) is Forecast:
            first: Any = module.trunk[0]
            forwards[first] = partial(_linear, first, first.in_features - RIVAL_WIDTH)
    return forwards


@contextmanager
def using(forwards: Forwards) -> Iterator[None]:
    """Outside the block the network is plain torch, to export, copy or differentiate twice."""
    for module, forward in forwards.items():
        vars(module)["forward"] = forward
    try:
        yield
    finally:
        for module in forwards:
            del vars(module)["forward"]


def _linear(layer: Any, observed: int, input: Tensor) -> Tensor:
    """The first `observed` inputs are the observation's, which has no use for a gradient."""
    weight = layer.weight
    if (
        torch.compiler.is_compiling()
        or input.numel() * len(weight) < _FEWEST_PRODUCTS
        or not input.dtype == weight.dtype == torch.float32
        or torch.is_autocast_enabled("cpu")
        or torch.get_num_threads() > 1  # NumPy's threads would fight with torch's
    ):
        return nn.functional.linear(input, weight, layer.bias)
    if not torch.is_grad_enabled():
        return _product(input, weight, layer.bias)
    outputs: Tensor = _Linear.apply(input, weight, layer.bias, observed)  # type: ignore[no-untyped-call]
    return outputs


@np.errstate(all="ignore")  # as in torch, what is not finite is found later
def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    rows = _rows(inputs) @ _rows(weight).T
    outputs = torch.from_numpy(rows.reshape(*inputs.shape[:-1], -1))
    return outputs if bias is None else outputs.add_(bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, observed: int
    ) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.observed = observed
        return _product(inputs, weight, bias)

    @staticmethod
    @np.errstate(all="ignore")
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), slopes, first = ctx.saved_tensors, _rows(given[0]), ctx.observed
        found: list[Array | None] = [None] * 4
        if ctx.needs_input_grad[0]:
            rows = (np.zeros if first else np.empty)((len(slopes), inputs.shape[-1]), np.float32)
            np.matmul(slopes, _rows(weight)[:, first:], out=rows[:, first:])
            found[0] = rows.reshape(inputs.shape)
        if ctx.needs_input_grad[1]:
            found[1] = slopes.T @ _rows(inputs)
        if ctx.needs_input_grad[2]:
            found[2] = np.ones(len(slopes), np.float32) @ slopes
        return tuple(each if each is None else torch.from_numpy(each) for each in found)


def _rows(tensor: Tensor) -> Array:
    values = np.ascontiguousarray(tensor.numpy(force=True))
    return values.reshape(-1, values.shape[-1])
