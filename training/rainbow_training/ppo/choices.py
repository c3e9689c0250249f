"""A softmax over the legal actions. SB3's builds and validates torch distributions, slowly."""

import torch
from torch import Tensor

from rainbow_training.errors import DivergedError

_ILLEGAL = -1e8  # as in SB3


def masked(logits: Tensor, masks: Tensor) -> Tensor:
    """`masks` are int8. Arithmetic is several times quicker than `where` on a CPU."""
    return torch.add(logits, (1 - masks).float(), alpha=_ILLEGAL)


def draw(logits: Tensor) -> tuple[Tensor, Tensor]:
    """An action for each row of masked logits, and the log of its chance."""
    chances = logits.softmax(1)
    if logits.is_cpu:  # where a random number for each action would cost more than the network
        totals = chances.cumsum(1)
        if not (totals[:, -1] > 0).all():
            raise DivergedError("the policy's outputs are not finite")
        # A mark in (0, total] always lands on an action whose chance is above zero.
        actions = torch.searchsorted(totals, (1 - torch.rand(len(totals), 1)) * totals[:, -1:])
    else:
        waits = torch.empty_like(chances).exponential_().clamp(min=1e-20)
        actions = (chances / waits).argmax(1, keepdim=True)
    return actions[:, 0], chances.gather(1, actions)[:, 0].log()


def logs_and_entropy(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Of masked logits. `exp` would be far slower than a second softmax, on such low numbers."""
    logs = logits.log_softmax(1)
    return logs, -(logits.softmax(1) * logs).sum(1)
