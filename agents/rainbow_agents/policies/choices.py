"""Choosing among each row's legal actions, with no work for the illegal ones."""

import numpy as np

from rainbow_agents.networks.architectures import KERNELS
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import kernel
from rainbow_envs.support.errors import InputError

_NO_NOISE = np.zeros(0)


class Choices:
    """The legal actions of some masks. Only its `rows` need logits: the others' are forced."""

    def __init__(self, masks: Array, scores_all: bool = False) -> None:
        self._width = masks.shape[1]
        self._legal = (masks != 0).ravel().nonzero()[0]  # quick only if flat
        #: How many legal actions come before each row, and then how many there are in all.
        self.edges = self._legal.searchsorted(np.arange(0, masks.size + 1, self._width))
        self.counts = self.edges[1:] - self.edges[:-1]
        self.rows = np.arange(len(masks)) if scores_all else (self.counts > 1).nonzero()[0]

    def best(self, logits: Array, noise: Array | None = None) -> Array:
        """Each row's action, from the logits of `rows`, and any noise for every legal action."""
        if logits.shape != (shape := (len(self.rows), self._width)):
            logits = np.broadcast_to(logits, shape)
        precise = logits.dtype != np.float32 and logits.size
        logits = np.ascontiguousarray(logits, np.float64 if precise else np.float32)
        actions = np.zeros(len(self.edges) - 1, np.int64)
        noise = _NO_NOISE if noise is None else noise
        if not _choose(self._legal, self.edges, self.rows, logits, noise, actions):
            raise InputError("its logits for the legal actions hold NaN, or are all -inf")
        return actions


@kernel(KERNELS)
def _choose(
    legal: Array, edges: Array, rows: Array, logits: Array, noise: Array, actions: Array
) -> bool:
    """Fill `actions`, or return false if some row's logits name no action."""
    width = logits.shape[1]
    for row in range(len(actions)):
        if edges[row] < edges[row + 1]:
            actions[row] = legal[edges[row]] - row * width
    for index in range(len(rows)):
        row, best = rows[index], -np.inf
        for entry in range(edges[row], edges[row + 1]):
            action = legal[entry] - row * width
            score = logits[index, action] + (noise[entry] if len(noise) else 0.0)
            if score != score:
                return False
            if score > best:
                actions[row], best = action, score
        if best == -np.inf and edges[row] < edges[row + 1]:
            return False
    return True
