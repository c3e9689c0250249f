"""Recurrence: a GRU on any architecture's features, with a state for each seat."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rainbow_training.torch_modules.architectures import linear


@dataclass
class Past:
    """What some steps of some envs remember. `Memory` moves `states` on past those steps."""

    states: Tensor  # [env, seat, unit]
    seats: Tensor  # [step, env]: whose turn it is
    starts: Tensor  # [step, env]: whether a new game begins


class Memory(nn.Module):
    """Its state is added to the features, so a network that had no memory can gain one."""

    def __init__(self, features: int, size: int) -> None:
        super().__init__()
        self.inputs = linear(features, 3 * size, gain=1)
        self.state = linear(size, 3 * size, gain=1)
        self.features = linear(size, features, gain=1)
        self.value = linear(size, 1, gain=0.01)  # for a value network that has its own trunk

    def forward(self, features: Tensor, past: Past) -> Tensor:
        """The acting seat's new state for each row of `features`, which go step by step."""
        states, found = past.states, []
        seats = torch.arange(states.shape[1], device=states.device)
        acts = (past.seats[..., None] % len(seats) == seats).to(states.dtype)[..., None]
        goes_on = (~past.starts).to(states.dtype)[..., None, None]
        for step, inputs in enumerate(self.inputs(features).unflatten(0, (len(acts), -1))):
            states = states * goes_on[step]
            found.append(self._step(inputs, (states * acts[step]).sum(1)))
            states = torch.lerp(states, found[-1][:, None], acts[step])
        past.states = states
        return torch.cat(found)

    def _step(self, inputs: Tensor, state: Tensor) -> Tensor:
        now, past = (each.float().chunk(3, 1) for each in (inputs, self.state(state)))
        reset, keep = (now[0] + past[0]).sigmoid(), (now[1] + past[1]).sigmoid()
        return torch.lerp(torch.addcmul(now[2], reset, past[2]).tanh(), state, keep)
