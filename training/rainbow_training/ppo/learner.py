"""One step of the optimizer, on one minibatch of a rollout."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from rainbow_training.ppo import losses
from rainbow_training.ppo.gpu import Graphs
from rainbow_training.ppo.optimizers import MuonAndAdam
from rainbow_training.ppo.passes import Passes
from rainbow_training.ppo.rollout import Rollout


class Rules(NamedTuple):
    """The settings that a CUDA graph cannot follow, so that each value needs its own."""

    normalizes_advantages: bool
    clips_values: bool
    max_grad_norm: float
    target_kl: float | None


class Learner:
    """What it reads and writes stays put, as CUDA graphs need."""

    def __init__(self, rollout: Rollout, passes: Passes, graphs: Graphs) -> None:
        self._rollout, self._passes, self._graphs = rollout, passes, graphs
        self._steps = torch.zeros_like(rollout.actions).flatten()
        self._coefs = torch.zeros(len(losses.Coefficients._fields), device=rollout.device)
        self._each_coef = losses.Coefficients(*self._coefs)
        self._metrics = torch.zeros(len(losses.METRICS), device=rollout.device)
        self._rates: list[Tensor] = []

    @contextmanager
    def driving(
        self, optimizer: torch.optim.Optimizer, coefs: list[float], rules: Rules
    ) -> Iterator[None]:
        """Around the minibatches of one rollout."""
        rollout, taught = self._rollout, self._rollout.taught
        share = taught.sum() / taught[..., :1].numel() if taught.numel() else 1
        self._coefs[:-1], self._coefs[-1] = torch.tensor(coefs), share + 1e-12
        self._optimizer, self._rules = optimizer, rules
        wanted = (
            *(rollout.observations, rollout.states, rollout.seats, rollout.action_masks),
            *(rollout.actions, taught, rollout.log_probs, rollout.values, rollout.returns),
        )
        self._flattened = [each.flatten(0, 1) for each in wanted]
        groups = optimizer.param_groups
        weights = [each for group in groups for each in group["params"]]
        self._weights = [weight for weight in weights if weight.requires_grad]
        for weight in weights:
            if not weight.requires_grad:  # it may have been frozen since the last update
                weight.grad = None
        # Only a fused Adam reads its rate from a tensor, and only the host can stop at target_kl.
        is_fused = type(optimizer) in (torch.optim.Adam, MuonAndAdam) and groups[0]["fused"]
        self._steps_in_graph = bool(self._graphs.enabled and is_fused and not rules.target_kl)
        if not self._steps_in_graph:
            yield
            return
        self._rates = self._rates or [self._coefs.new_zeros(()) for _ in groups]
        usual = [{name: group[name] for name in ("lr", "capturable")} for group in groups]
        for group, rate in zip(groups, self._rates, strict=True):
            group.update(lr=rate.fill_(group["lr"]), capturable=True)
        try:
            yield
        finally:
            for group, own in zip(groups, usual, strict=True):
                group.update(own)

    def learn(self, steps: Tensor) -> tuple[Tensor, bool]:
        """The minibatch's `METRICS`, and whether the policy had strayed too far to take a step."""
        rollout, target_kl = self._rollout, self._rules.target_kl
        held = self._steps[: steps.numel()].view_as(steps).copy_(steps)
        inputs = rollout.observations.data_ptr(), rollout.taught.shape, len(self._weights)
        self._graphs.run((steps.shape, self._rules, inputs), partial(self._learn, held))
        has_strayed = bool(target_kl and self._metrics[0] > 1.5 * target_kl)
        if not has_strayed and not self._steps_in_graph:
            self._step()
        return self._metrics.clone(), has_strayed

    def _learn(self, steps: Tensor) -> None:
        advantages = self._rollout.advantages.take(steps)
        if self._rules.normalizes_advantages and steps.numel() > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        count = self._passes.count_slices(steps.numel())
        slices = [*zip(steps.chunk(count, 1), advantages.chunk(count, 1), strict=True)]
        sums, *rest = self._passes.map(partial(self._gradients, steps.numel()), slices)
        for more in rest:
            sums = [total + each for total, each in zip(sums, more, strict=True)]
        self._metrics.copy_(sums.pop())
        for weight, gradient in zip(self._weights, sums, strict=True):
            if weight.grad is None:
                weight.grad = torch.empty_like(weight)
            weight.grad.copy_(gradient)
        torch.nn.utils.clip_grad_norm_(self._weights, self._rules.max_grad_norm, foreach=True)
        if self._steps_in_graph:
            self._step()

    def _gradients(self, minibatch: int, own: tuple[Tensor, Tensor]) -> list[Tensor]:
        """One slice's share of each weight's gradient, and last of the metrics."""
        rollout, (steps, advantages) = self._rollout, own
        rows = steps.flatten()
        seen, states, seats, *rest = (each.index_select(0, rows) for each in self._flattened)
        outputs = self._passes.outputs(seen, rollout.past_of(steps), states, seats)
        played = losses.Played._make([*rest, advantages.flatten()])
        loss, metrics = losses.ppo_losses(
            *outputs, played, self._each_coef, self._rules.clips_values
        )
        # A checkpoint holds the optimizer's state for unused weights too.
        gradients = torch.autograd.grad(loss / minibatch, self._weights, materialize_grads=True)
        return [*gradients, metrics / minibatch]

    def _step(self) -> None:
        if isinstance(self._optimizer, MuonAndAdam):
            self._optimizer.step(each=self._passes.map)
        else:
            self._optimizer.step()
