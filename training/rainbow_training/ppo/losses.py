"""PPO's loss on one minibatch, with a teacher's term and a floor under each action's chance."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from rainbow_training.ppo.masked_softmax import LegalActions
from rainbow_training.ppo.rollout import UNTAUGHT

METRICS = (
    *("approx_kl", "clip_fraction", "policy_gradient_loss"),
    *("value_loss", "entropy_loss", "teacher_loss", "loss"),
)


class Minibatch(NamedTuple):
    """As it was played."""

    legal: LegalActions
    advantages: Tensor
    log_probs: Tensor
    values: Tensor
    returns: Tensor


class Coefficients(NamedTuple):
    """Tensors, so that a CUDA graph follows their schedules."""

    clip_range: Tensor
    value_range: Tensor
    value: Tensor
    entropy: Tensor
    teacher: Tensor
    floor: Tensor


class Terms(NamedTuple):
    """Which optional parts are computed at all."""

    value_clipping: bool
    teacher: bool
    floor: bool


def ppo_losses(
    logits: Tensor,
    values: Tensor,
    own_values: Tensor | None,
    batch: Minibatch,
    coefs: Coefficients,
    terms: Terms,
) -> Tensor:
    """Each of `METRICS`. Only the last, the whole loss, has a gradient."""
    logs, entropy = batch.legal.logs_and_entropy(logits)
    log_ratio = logs.gather(1, batch.legal.chosen[:, None])[:, 0] - batch.log_probs
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - coefs.clip_range, 1 + coefs.clip_range)
    policy_loss = -torch.min(batch.advantages * ratio, batch.advantages * clipped).mean()
    if terms.value_clipping:
        values = batch.values + (values - batch.values).clamp(-coefs.value_range, coefs.value_range)
    value_loss = mse_loss(values, batch.returns)
    entropy_loss = -entropy.mean()
    loss = policy_loss + coefs.value * value_loss + coefs.entropy * entropy_loss
    if own_values is not None:  # the part of a centralized critic that does not see the state
        loss = loss + coefs.value * mse_loss(own_values, batch.returns)

    teacher_loss = torch.zeros_like(loss)
    if terms.teacher:
        was_asked = batch.legal.taught != UNTAUGHT
        taught = logs.gather(1, batch.legal.taught.clamp(min=0)[:, None])[:, 0]
        teacher_loss = -(taught * was_asked).sum() / was_asked.sum().clamp(min=1)
        loss = loss + coefs.teacher * teacher_loss
    if terms.floor:  # unlike entropy, it still lifts an action whose chance has vanished
        legal = batch.legal.masks.float()
        loss = loss - coefs.floor * ((logs * legal).sum(1) / legal.sum(1).clamp(min=1)).mean()

    with torch.no_grad():
        moved = (ratio - 1 - log_ratio).mean(), (ratio != clipped).float().mean()
        parts = torch.stack([*moved, policy_loss, value_loss, entropy_loss, teacher_loss])
    return torch.cat([parts, loss[None]])
