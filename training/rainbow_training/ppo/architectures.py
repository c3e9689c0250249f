"""Networks from observations, as floats, to logits and values.

Each has a NumPy twin in `rainbow_agents.networks.architectures`, which finds its arrays by the
names that they have here. Its `trunk` has the widths of `hidden`, and it passes the trunk's
features once through `remember`. The layers whose names end in `logits` or `value` are its heads.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.record import Array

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


#: Beside these there is "mlp", which is SB3's own pair of networks.
MODULES: dict[str, Callable[[Encoding, Sequence[int]], Architecture]] = {"shared": Shared}
