"""Our own networks, from observations, as floats, to logits and values.

Each is a module such as `network=` takes. Its forward pass is written once, for torch and NumPy, so
that its runs play without torch. The layers whose names end in `logits` or `value` are its heads.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rainbow_agents.bunny_bop.v1 import forecast_network
from rainbow_agents.celestial_rainbows.table_network import COLORS, Shape, table
from rainbow_agents.networks.architectures import Body, Forward, shared
from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.record import Array
from rainbow_envs.support.errors import InputError

Remember = Callable[[Tensor], Tensor]


LARGEST_INPUT = 3
RIVAL_WIDTH = 24


def _unchanged(features: Tensor) -> Tensor:
    return features


def input_scale(high: Array) -> Tensor:
    """Shrinks large counts, such as the deck's size."""
    return torch.from_numpy(np.minimum(1, LARGEST_INPUT / high).astype(np.float32))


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
    trunk: Trunk
    value: nn.Linear
    forward_pass: Forward

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        self.register_buffer("scale", input_scale(encoding.observation.high))

    def forward(
        self, seen: Tensor, remember: Remember = _unchanged, **parts: Any
    ) -> tuple[Tensor, Tensor]:
        """`remember` adds a memory to the trunk's features. `parts` are the forward pass's."""

        def layer(name: str, values: Tensor) -> Any:
            return self.get_submodule(name)(values.contiguous())

        body = Body(
            torch, lambda name: attrgetter(name)(self), layer, lambda x: remember(self.trunk(x))
        )
        logits, features = self.forward_pass(body, seen, **parts)
        return logits, self.value(features)


class Shared(Architecture):
    """One trunk serves the policy and the value."""

    forward_pass = staticmethod(shared)

    def __init__(self, encoding: Encoding, hidden: Sequence[int] = (128, 128)) -> None:
        super().__init__(encoding)
        self.trunk = Trunk(encoding.observation.size, *hidden)
        self.logits = linear(hidden[-1], encoding.num_actions, gain=0.01)
        self.value = linear(hidden[-1], 1, gain=1)


class Table(Architecture):
    """Celestial Rainbows' `table_network` has the idea, and the forward pass."""

    forward_pass = staticmethod(table)

    def __init__(self, encoding: Encoding, hidden: Sequence[int] = (128, 128)) -> None:
        super().__init__(encoding)
        if "picked_place" not in encoding.observation.slices:
            raise InputError('the architecture "table" is for Celestial Rainbows; use "shared"')
        shape = Shape.of(encoding.num_actions)
        width = 16 * math.ceil(hidden[0] / 96)  # each unit of a column is computed eight times
        self.colors = nn.Parameter(0.2 * torch.randn(COLORS, 1, width))
        self.columns = linear(shape.seen_rows, width, bias=False)
        self.trunk = Trunk(encoding.observation.size + width, *hidden)
        self.context = linear(hidden[-1], width, gain=1)
        self.columns_again = linear(width, width, gain=1, bias=False)
        self.column_logits = linear(width, shape.action_rows, gain=0.01, bias=False)
        self.logits = linear(hidden[-1], encoding.num_actions, gain=0.01)
        self.value = linear(hidden[-1], 1, gain=1)


class Forecast(Architecture):
    """Bunny Bop's `forecast_network` has the idea, and the forward pass."""

    forward_pass = staticmethod(forecast_network.forecast)

    def __init__(self, encoding: Encoding, hidden: Sequence[int] = (128, 128)) -> None:
        super().__init__(encoding)
        if [*encoding.observation.slices][-3:] != ["idle", "next_flips", "under_top"]:
            raise InputError(
                'the architecture "forecast" is for Bunny Bop with a patience, a foresight and no '
                'history; give the options foresight=6 and history=0, or use "shared"'
            )
        shape = forecast_network.Shape.of(len(self.scale), encoding.num_actions)
        facts = forecast_network.facts_in(torch, self.scale[None], self.scale, shape)
        own, table, rival, _ = (part.shape[-1] for part in facts)
        self.rival = linear(rival, RIVAL_WIDTH, gain=1, bias=False)
        self.context = linear(own, RIVAL_WIDTH, gain=0.5)
        self.trunk = Trunk(own + table + RIVAL_WIDTH, *hidden)
        self.logits = linear(hidden[-1], encoding.num_actions, gain=0.01)
        self.value = linear(hidden[-1], 1, gain=1)


#: Beside these there is "mlp", which is SB3's own pair of networks.
MODULES: dict[str, Callable[[Encoding, Sequence[int]], Architecture]] = {
    "shared": Shared,
    "table": Table,
    "forecast": Forecast,
}
