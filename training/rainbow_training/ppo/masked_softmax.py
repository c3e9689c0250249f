"""A softmax over the legal actions. SB3's builds and validates torch distributions, slowly."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rainbow_training.errors import DivergedError

_ILLEGAL = -1e8  # as in SB3, so a row with no legal action is drawn from evenly
_FEW_ACTIONS = 32  # are not worth narrowing


def masked(logits: Tensor, masks: Tensor) -> Tensor:
    """`masks` are int8. Arithmetic is several times quicker than `where` on a CPU."""
    legal = masks.float()
    return (legal - 1).mul_(-_ILLEGAL).addcmul_(logits, legal)


def draw(logits: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """A legal action for each row, and the log of its chance."""
    chances = masked(logits, masks).softmax(1)
    if logits.is_cpu:  # where a random number for each action would cost more than the network
        totals = chances.cumsum(1)
        if not (totals[:, -1] > 0).all():
            raise DivergedError("the policy's outputs are not finite")
        # A mark in (0, total] always lands on an action whose chance is above zero.
        actions = torch.searchsorted(totals, (1 - torch.rand(len(totals), 1)) * totals[:, -1:])
        if not masks.gather(1, actions).all() and masks.any(1).all():
            raise DivergedError("the policy's outputs have outgrown the mask")
    else:
        waits = torch.empty_like(chances).exponential_().clamp(min=1e-20)
        actions = (chances / waits).argmax(1, keepdim=True)
    return actions[:, 0], chances.gather(1, actions)[:, 0].log()


class LegalActions(NamedTuple):
    """The actions that each step's softmax is taken over."""

    actions: Tensor | None  # all of them, unless given
    masks: Tensor  # which of those are legal
    chosen: Tensor  # the place among them of the learner's action
    taught: Tensor  # and of the teacher's, which is negative if it was not asked

    @classmethod
    def of(cls, masks: Tensor, chosen: Tensor, taught: Tensor) -> "LegalActions":
        """A CPU lists the legal actions alone, which in a card game are about a tenth of all."""
        if not masks.is_cpu or masks.shape[1] <= _FEW_ACTIONS:
            return cls(None, masks, chosen, taught)
        rows, actions = np.divmod(np.flatnonzero(masks.numpy() != 0), masks.shape[1])
        counts = np.bincount(rows, minlength=len(masks))
        if not counts.all():  # such a step may have taken any action
            return cls(None, masks, chosen, taught)
        is_listed = np.arange(counts.max()) < counts[:, None]
        listed = np.zeros(is_listed.shape, np.int64)
        listed[is_listed] = actions
        places = [
            np.where(given < 0, given, (listed == given[:, None]).argmax(1))
            for given in (chosen.numpy(), taught.numpy())
        ]
        return cls._make(map(torch.from_numpy, (listed, is_listed.view(np.int8), *places)))

    def at(self, rows: Tensor) -> "LegalActions":
        return LegalActions._make(x if x is None else x.index_select(0, rows) for x in self)

    def logs_and_entropy(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """`exp` would be far slower than a second softmax, on such low numbers."""
        if self.actions is not None:
            logits = logits.gather(1, self.actions)
        logs = (logits := masked(logits, self.masks)).log_softmax(1)
        return logs, -(logits.softmax(1) * logs).sum(1) * self.masks.amax(1)
