"""Muon, which steps each matrix along its momentum with all singular values brought near 1."""

from collections.abc import Collection, Iterable
from typing import Any

import torch
from torch import Tensor, nn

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
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        muon = self.param_groups.pop()
        try:
            super().step()
        finally:
            self.param_groups.append(muon)
        for weight in muon["params"]:
            if not (state := self.state[weight]):
                state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
            state["step"] += 1  # Adam looks for it as it loads
            momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            rate = muon["lr"] * muon["ratio"] * max(1, len(weight) / weight.shape[1]) ** 0.5
            weight.sub_(_orthogonalized(weight.grad.lerp(momentum, _MOMENTUM)), alpha=rate)


def _orthogonalized(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:  # the smaller square is cheaper
        return _orthogonalized(matrix.T).T
    first, third, fifth = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        square = matrix @ matrix.T
        odd_powers = torch.addmm(square, square, square, beta=third, alpha=fifth)
        matrix = torch.addmm(matrix, odd_powers, matrix, beta=first)
    return matrix
