"""A torch perceptron as the layers of a `Network`."""

from collections.abc import Iterable
from typing import Any

import torch

from rainbow_envs.core.record import Array


def layers_of(
    linears: Iterable[Any], center: torch.Tensor | None = None, spread: torch.Tensor | None = None
) -> list[tuple[Array, Array]]:
    """Copies of their weights, with `(inputs - center) / spread` folded into the first."""
    (weight, bias), *rest = (
        (layer.weight.numpy(force=True).copy().T, layer.bias.numpy(force=True).copy())
        for layer in linears
    )
    if spread is not None:
        weight /= spread.numpy(force=True)[:, None]
    if center is not None:
        bias -= center.numpy(force=True) @ weight
    return [(weight, bias), *rest]
