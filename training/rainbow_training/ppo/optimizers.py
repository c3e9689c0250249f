"""Muon, which steps each matrix along its momentum with all singular values brought near 1."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

_HEADS = ("logits", "value", "action_net", "value_net")
_MOMENTUM = 0.95
_QUINTIC = 3.4445, -4.775, 2.0315  # Keller Jordan's coefficients for the Newton-Schulz iteration


class MuonAndAdam(torch.optim.Adam):
    """Muon for the hidden layers' matrices, at `ratio` times the rate, and Adam for the rest.

    torch's own Muon works in bfloat16, which is slow on most CPUs.
    """

    def __init__(
        self,
        named: Iterable[tuple[str, nn.Parameter]],
        lr: float,
        ratio: float,
        head_sizes: Collection[int] = (),
        **adam: Any,
    ) -> None:
        """A head is named like ours, or in a user's network has one of `head_sizes` as outputs."""
        matrices: list[nn.Parameter] = []
        rest: list[nn.Parameter] = []
        for name, weight in named:
            is_matrix = weight.ndim == 2 and len(weight) not in head_sizes
            is_head = name.removesuffix(".weight").endswith(_HEADS)
            (matrices if is_matrix and not is_head else rest).append(weight)
        groups: list[dict[str, Any]] = [{"params": rest}, {"params": matrices, "ratio": ratio}]
        super().__init__(groups, lr, **adam)

    @torch.no_grad()
    def step(self, closure: None = None, each: Callable[..., Any] = map) -> None:  # type: ignore[override]
        """`each` may share the matrices among threads."""
        muon = self.param_groups.pop()
        try:
            super().step()
        finally:
            self.param_groups.append(muon)
        learning = [weight for weight in muon["params"] if weight.grad is not None]
        for weight in learning:
            if not (state := self.state[weight]):
                state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
            state["step"] += 1  # Adam looks for it as it loads
        learning.sort(key=torch.numel, reverse=True)  # so that threads end together
        list(each(partial(self._step_matrix, muon["lr"] * muon["ratio"]), learning))

    def _step_matrix(self, rate: Any, weight: Any) -> None:
        momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
        ahead = weight.grad.lerp(momentum, _MOMENTUM)
        ahead /= ahead.norm() + 1e-7
        with np.errstate(all="ignore"):  # as in torch, what is not finite is found later
            is_quicker = ahead.is_cpu and torch.get_num_threads() == 1  # see `cpu_layers`
            direction = torch.as_tensor(_orthogonalized(ahead.numpy() if is_quicker else ahead))
        weight.sub_(direction * (rate * max(1, len(weight) / weight.shape[1]) ** 0.5))


def _orthogonalized(matrix: Any) -> Any:
    """Of an array or a tensor, whose norm is at most 1."""
    if len(matrix) > matrix.shape[1]:  # the smaller square is cheaper
        return _orthogonalized(matrix.T).T
    first, third, fifth = _QUINTIC
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = first * matrix + (third * square + fifth * (square @ square.T)) @ matrix
    return matrix
