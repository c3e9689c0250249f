"""PPO's loss, with a teacher's term and a floor under each action's chance."""

from typing import NamedTuple

import torch
from torch import Tensor

from rainbow_training.ppo.masked_softmax import choices

METRICS = (
    *("approx_kl", "clip_fraction", "policy_gradient_loss"),
    *("value_loss", "entropy_loss", "teacher_loss", "loss"),
)


class Played(NamedTuple):
    """Some steps of a rollout."""

    masks: Tensor
    actions: Tensor
    taught: Tensor
    log_probs: Tensor
    values: Tensor
    returns: Tensor
    advantages: Tensor


class Coefficients(NamedTuple):
    """Tensors, so that a CUDA graph follows their schedules."""

    clip_range: Tensor
    value_range: Tensor
    value: Tensor
    entropy: Tensor
    teacher: Tensor
    floor: Tensor
    taught_share: Tensor  # of the steps, on which the teacher was asked


def ppo_losses(
    logits: Tensor,
    values: Tensor,
    own_values: Tensor | None,
    played: Played,
    coefs: Coefficients,
    clips_values: bool,
) -> tuple[Tensor, Tensor]:
    """The loss and each of `METRICS`, summed over the steps."""
    chosen = choices(logits, played.masks, played.actions, played.taught)
    log_ratio = chosen.log_prob - played.log_probs
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - coefs.clip_range, 1 + coefs.clip_range)
    policy_loss = -torch.min(played.advantages * ratio, played.advantages * clipped)
    if clips_values:
        change = (values - played.values).clamp(-coefs.value_range, coefs.value_range)
        values = played.values + change
    value_loss = (values - played.returns).square()
    entropy_loss, teacher_loss = -chosen.entropy, -chosen.taught_log_prob / coefs.taught_share
    loss = policy_loss + coefs.value * value_loss + coefs.entropy * entropy_loss
    # Unlike entropy, the floor still lifts an action whose chance has vanished.
    loss = loss + coefs.teacher * teacher_loss - coefs.floor * chosen.mean_log_prob
    if own_values is not None:  # the part of a centralized critic that does not see the state
        loss = loss + coefs.value * (own_values - played.returns).square()
    with torch.no_grad():
        moved = ratio - 1 - log_ratio, ratio != clipped
        metrics = torch.stack([*moved, policy_loss, value_loss, entropy_loss, teacher_loss, loss])
    return loss.sum(), metrics.sum(1)
