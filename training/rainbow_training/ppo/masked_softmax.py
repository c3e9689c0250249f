"""A softmax over the legal actions. SB3's builds and validates torch distributions, slowly."""

from typing import NamedTuple

from torch import Tensor

from rainbow_training.errors import DivergedError
from rainbow_training.ppo import cpu_softmax


class Choices(NamedTuple):
    """What the losses need of each step's distribution over the legal actions."""

    log_prob: Tensor  # of the action that was taken
    entropy: Tensor
    taught_log_prob: Tensor  # averaged over the teacher's distribution
    mean_log_prob: Tensor


def masked(logits: Tensor, masks: Tensor) -> Tensor:
    return logits.where(masks != 0, cpu_softmax.ILLEGAL)


def draw(logits: Tensor, masks: Tensor, marks: Tensor) -> tuple[Tensor, Tensor]:
    """A legal action for each row, and the log of its chance. `marks` are uniform in [0, 1)."""
    if not logits.is_cpu:
        return draw_densely(logits, masks, marks)
    actions, log_probs = cpu_softmax.draw(logits, masks, marks)
    if not log_probs.isfinite().all():
        raise DivergedError("the policy's outputs are not finite, or have outgrown the mask")
    return actions, log_probs


def draw_densely(logits: Tensor, masks: Tensor, marks: Tensor) -> tuple[Tensor, Tensor]:
    chances = masked(logits, masks).softmax(1)
    # A GPU rounds each running total by itself, so one may grow at an action that has no chance.
    totals = chances.cumsum(1) * (chances > 0)
    is_reached = totals >= (1 - marks[:, None]) * totals.amax(1, keepdim=True)
    actions = is_reached.byte().argmax(1, keepdim=True)
    return actions[:, 0], chances.gather(1, actions)[:, 0].log()


def choices(logits: Tensor, masks: Tensor, actions: Tensor, taught: Tensor) -> Choices:
    """`taught` has a chance for each action, or no columns at all."""
    if not logits.is_cpu:
        return dense_choices(logits, masks, actions, taught)
    return Choices(*cpu_softmax.Summary.apply(logits, masks, actions, taught))  # type: ignore[no-untyped-call]


def dense_choices(logits: Tensor, masks: Tensor, actions: Tensor, taught: Tensor) -> Choices:
    logs, legal = masked(logits, masks).log_softmax(1), masks.float()
    return Choices(
        logs.gather(1, actions[:, None])[:, 0],
        -(logs.exp() * logs * legal).sum(1),
        (logs[:, : taught.shape[1]] * taught).sum(1),
        (logs * legal).sum(1) / legal.sum(1).clamp(min=1),
    )
