"""A centralized critic, as in MAPPO."""

import torch
from torch import Tensor, nn

from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.record import MAX_PLAYERS
from rainbow_training.torch_modules.architectures import Trunk, input_scale, linear

_HIDDEN = 128, 64


class StateCritic(nn.Module):
    """What the whole state, hidden cards included, adds to the value of a seat's observation.

    It shares no weight with the policy's network, whose own value stays right without it.
    """

    scale: Tensor

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        scales = [input_scale(layout.high) for layout in (encoding.observation, encoding.state)]
        self.register_buffer("scale", torch.cat([*scales, torch.ones(MAX_PLAYERS)]))
        self.trunk = Trunk(len(self.scale), *_HIDDEN)
        self.value = linear(_HIDDEN[-1], 1, gain=0.01)

    def forward(self, observations: Tensor, states: Tensor, seats: Tensor) -> Tensor:
        seat = seats[:, None] == torch.arange(MAX_PLAYERS, device=seats.device)
        inputs = torch.cat([part.float() for part in (observations, states, seat)], 1)
        values: Tensor = self.value(self.trunk(inputs * self.scale))
        return values.float().flatten()
