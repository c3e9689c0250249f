"""The masked softmax on a CPU: loops over the legal actions, which are about a tenth of all."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import inlined, kernel

ILLEGAL = -1e8  # SB3's logit for an illegal action
_TITLE = "the learner"
_CHOSEN, _ENTROPY, _TAUGHT, _MEAN_LOG = range(4)  # as in `masked_softmax.Choices`


@inlined
def _softmax(logits: Array, mask: Array, legal: Array, logs: Array, chances: Array) -> int:
    """List the legal actions, with their chances and the logs of those. Returns how many."""
    count = 0
    for action in range(len(mask)):
        legal[count] = action
        count += mask[action] != 0
    top, total = np.float32(ILLEGAL), np.float32(0)
    for index in range(count):
        logs[index] = logits[legal[index]]
        top = max(top, logs[index])
    for index in range(count):
        chances[index] = np.exp(logs[index] - top)
        total += chances[index]
    if count:
        log_total = np.log(total) if total > 0 else np.float32(np.nan)
        for index in range(count):
            logs[index], chances[index] = logs[index] - top - log_total, chances[index] / total
    return count


def _room(*shape: int) -> tuple[Array, Array, Array]:
    return np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, np.float32)


def draw(logits: Tensor, masks: Tensor, marks: Tensor) -> tuple[Tensor, Tensor]:
    actions, logs = np.empty(len(logits), np.int64), np.empty(len(logits), np.float32)
    scores, legal, numbers = (each.contiguous().numpy() for each in (logits, masks, marks))
    _draw(scores, legal, numbers, actions, logs, *_room(masks.shape[1]))
    return torch.from_numpy(actions), torch.from_numpy(logs)


@kernel(_TITLE)
def _draw(
    logits: Array,
    masks: Array,
    marks: Array,
    actions: Array,
    log_probs: Array,
    legal: Array,
    logs: Array,
    chances: Array,
) -> None:
    for row in range(len(logits)):
        count = _softmax(logits[row], masks[row], legal, logs, chances)
        # As in SB3, a row with no legal action is drawn from evenly.
        actions[row], log_probs[row] = int(marks[row] * len(legal)), -np.log(len(legal))
        left = 1 - marks[row]
        for index in range(count):
            if chances[index] != 0:
                actions[row], log_probs[row] = legal[index], logs[index]
                left -= chances[index]
                if left <= 0:
                    break


class Summary(torch.autograd.Function):
    """`masked_softmax.choices`, as columns."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, masks: Tensor, actions: Tensor, taught: Tensor) -> Tensor:
        given = [each.detach().contiguous().numpy() for each in (logits, masks, actions, taught)]
        found, counts = np.zeros((4, len(logits)), np.float32), np.empty(len(logits), np.int64)
        ctx.kept = *given[2:], found, counts, *_room(*logits.shape)
        _summarize(*given[:2], *ctx.kept)
        return torch.tensor(found)

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor, None, None, None]:
        slopes = np.zeros_like(ctx.kept[-1])
        _summarize_backward(given[0].contiguous().numpy(), slopes, *ctx.kept)
        return torch.from_numpy(slopes), None, None, None


@kernel(_TITLE)
def _summarize(
    logits: Array,
    masks: Array,
    actions: Array,
    taught: Array,
    found: Array,
    counts: Array,
    legal: Array,
    logs: Array,
    chances: Array,
) -> None:
    for row in range(len(logits)):
        counts[row] = count = _softmax(logits[row], masks[row], legal[row], logs[row], chances[row])
        found[_CHOSEN, row] = ILLEGAL if count else -np.log(masks.shape[1])
        for index in range(count):
            action, log = legal[row, index], max(logs[row, index], np.float32(ILLEGAL))
            if action == actions[row]:
                found[_CHOSEN, row] = log
            found[_ENTROPY, row] -= chances[row, index] * log
            found[_MEAN_LOG, row] += log / count
            if taught.size:
                found[_TAUGHT, row] += taught[row, action] * log


@kernel(_TITLE)
def _summarize_backward(
    given: Array,
    slopes: Array,
    actions: Array,
    taught: Array,
    found: Array,
    counts: Array,
    legal: Array,
    logs: Array,
    chances: Array,
) -> None:
    for row in range(len(slopes)):
        total = np.float32(0)
        for index in range(counts[row]):  # the slope of each action's log
            action, log = legal[row, index], max(logs[row, index], np.float32(ILLEGAL))
            slope = given[_MEAN_LOG, row] / np.float32(counts[row])
            slope -= given[_ENTROPY, row] * chances[row, index] * (log + found[_ENTROPY, row])
            if action == actions[row]:
                slope += given[_CHOSEN, row]
            if taught.size:
                slope += given[_TAUGHT, row] * taught[row, action]
            slopes[row, action], total = slope, total + slope
        for index in range(counts[row]):
            slopes[row, legal[row, index]] -= total * chances[row, index]
