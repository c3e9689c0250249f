"""Recurrence: a memory for each seat, and a GRU that any network can gain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rainbow_agents.networks.architectures import gru_step
from rainbow_training.torch_modules.architectures import linear


@dataclass
class Past:
    """What some steps of some envs remember. `run` moves `states` on past those steps."""

    states: Tensor  # [env, seat, unit]
    seats: Tensor  # [step, env]: whose turn it is
    starts: Tensor  # [step, env]: whether a new game begins

    def run(self, cell: Callable[..., Sequence[Tensor]], inputs: Tensor) -> list[Tensor]:
        """`cell(inputs, memory)` for the acting seat, step by step. It gives the next memory last.

        `inputs` and each of the outputs have a row for each step of each env.
        """
        states, found = self.states, []
        seats = torch.arange(states.shape[1], device=states.device)
        acts = (self.seats[..., None] % len(seats) == seats).to(states.dtype)[..., None]
        goes_on = (~self.starts).to(states.dtype)[..., None, None]
        for step, own in enumerate(inputs.unflatten(0, (len(acts), -1))):
            states = states * goes_on[step]
            found.append(cell(own, (states * acts[step]).sum(1)))
            states = torch.lerp(states, found[-1][-1].float()[:, None], acts[step])
        self.states = states
        return [torch.cat(outputs) for outputs in zip(*found, strict=True)]


class Memory(nn.Module):
    """Its state is added to some features, so a network that had no memory can gain one."""

    def __init__(self, inputs: int, size: int, features: int) -> None:
        super().__init__()
        self.inputs = linear(inputs, 3 * size, gain=1)
        self.state = linear(size, 3 * size, gain=1)
        self.features = linear(size, features, gain=1)
        self.value = linear(size, 1, gain=0.01)  # for a value network that has its own trunk

    def forward(self, inputs: Tensor, past: Past) -> Tensor:
        """The acting seat's new state for each row."""
        return past.run(lambda *given: [self._step(*given)], self.inputs(inputs))[0]

    def _step(self, inputs: Tensor, state: Tensor) -> Tensor:
        now, past = (each.float().chunk(3, 1) for each in (inputs, self.state(state)))
        stepped: Tensor = gru_step(torch, now, past, state)
        return stepped
