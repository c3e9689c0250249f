"""The optimizers that a run can name."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

_HEADS = ("logits", "value", "action_net", "value_net")


class MuonAndAdam(torch.optim.Optimizer):
    """Muon for the hidden layers' matrices, at `ratio` times the rate, and Adam for the rest."""

    def __init__(
        self, named: Iterable[tuple[str, nn.Parameter]], lr: float, ratio: float, **adam: Any
    ) -> None:
        matrices: list[nn.Parameter] = []
        rest: list[nn.Parameter] = []
        for name, weight in named:
            is_head = name.removesuffix(".weight").endswith(_HEADS)
            (matrices if weight.ndim == 2 and not is_head else rest).append(weight)
        muon = torch.optim.Muon(matrices, lr, weight_decay=0)
        self._parts = (muon, ratio), (torch.optim.Adam(rest, lr, **adam), 1.0)
        super().__init__([part.param_groups[0] for part, _ in self._parts], {})

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """The state and the groups are this one's, so SB3 saves and schedules them as usual."""
        for (part, ratio), group in zip(self._parts, self.param_groups, strict=True):
            part.state, part.param_groups = self.state, [group | {"lr": ratio * group["lr"]}]
            part.step()
