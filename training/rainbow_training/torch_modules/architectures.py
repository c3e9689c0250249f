"""Networks from observations, as floats, to logits and values.

Each has a NumPy twin in `rainbow_agents.networks.architectures`, which finds its arrays by the
names that they have here. Its `trunk` has the widths of `hidden`, and it passes the trunk's
features once through `remember`. The layers whose names end in `logits` or `value` are its heads.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rainbow_agents.celestial_rainbows.table_network import COLORS, Shape, TableParts, table_outputs
from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.record import Array
from rainbow_envs.support.errors import InputError

Remember = Callable[[Tensor], Tensor]


_LARGEST_INPUT = 3


def input_scale(high: Array) -> Tensor:
    """Shrinks large counts, such as the deck's size."""
    return torch.from_numpy(np.minimum(1, _LARGEST_INPUT / high).astype(np.float32))


def linear(inputs: int, outputs: int, gain: float = 2**0.5, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.orthogonal_(layer.weight, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


class Trunk(nn.ModuleList):
    def __init__(self, *widths: int) -> None:
        super().__init__(linear(*pair) for pair in pairwise(widths))

    def forward(self, values: Tensor) -> Tensor:
        for layer in self:
            values = layer(values).relu_()
        return values


class Architecture(nn.Module):
    scale: Tensor

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        self.register_buffer("scale", input_scale(encoding.observation.high))


class Shared(Architecture):
    """One trunk serves the policy and the value."""

    def __init__(self, encoding: Encoding, hidden: Sequence[int]) -> None:
        super().__init__(encoding)
        self.trunk = Trunk(encoding.observation.size, *hidden)
        self.logits = linear(hidden[-1], encoding.num_actions, gain=0.01)
        self.value = linear(hidden[-1], 1, gain=1)

    def forward(self, seen: Tensor, remember: Remember) -> tuple[Tensor, Tensor]:
        features = remember(self.trunk(seen * self.scale))
        return self.logits(features), self.value(features)


class Table(Architecture):
    """`rainbow_agents.celestial_rainbows.table_network` has the idea, and the forward pass."""

    def __init__(self, encoding: Encoding, hidden: Sequence[int]) -> None:
        super().__init__(encoding)
        if "picked_place" not in encoding.observation.slices:
            raise InputError('the architecture "table" is for Celestial Rainbows; use "shared"')
        self._shape = shape = Shape.of(encoding.num_actions)
        width = 16 * math.ceil(hidden[0] / 96)  # each unit of a column is computed eight times
        self.colors = nn.Parameter(0.2 * torch.randn(COLORS, 1, width))
        self.columns = linear(shape.seen_rows, width, bias=False)
        self.trunk = Trunk(encoding.observation.size + width, *hidden)
        self.context = linear(hidden[-1], width, gain=1)
        self.columns_again = linear(width, width, gain=1, bias=False)
        self.column_logits = linear(width, shape.action_rows, gain=0.01, bias=False)
        self.logits = linear(hidden[-1], encoding.num_actions, gain=0.01)
        self.value = linear(hidden[-1], 1, gain=1)

    def forward(self, seen: Tensor, remember: Remember) -> tuple[Tensor, Tensor]:
        def layer(name: str, values: Tensor) -> Any:
            return self.get_submodule(name)(values.contiguous())

        def trunk(values: Tensor) -> Tensor:
            return remember(self.trunk(values))

        net = TableParts(torch, self._shape, self.scale, self.colors, layer, torch.relu_, trunk)
        logits, features = table_outputs(net, seen)
        return logits, self.value(features)


#: Beside these there is "mlp", which is SB3's own pair of networks.
MODULES: dict[str, Callable[[Encoding, Sequence[int]], Architecture]] = {
    "shared": Shared,
    "table": Table,
}
