"""Finding the rows of a batch that repeat others, and so need no pass of their own."""

import numpy as np

from rainbow_agents.networks.architectures import KERNELS
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import inlined, kernel
from rainbow_envs.jit.intrinsics import get_word, wrapping_product

_SLOTS = 1 << 10
_SCRAMBLER = 0x2545F4914F6CDD1D


def without_repeats(observations: Array, masks: Array, rows: Array) -> tuple[Array, Array]:
    """Some of `rows`, and for each of `rows`, the place among those of one with its arrays.

    The arrays are a batch's own. A repeat of a row far above it may be kept.
    """
    assert masks.shape[1] >= 8  # which are read as one word
    kept, places, slots = np.empty_like(rows), np.empty_like(rows), np.full(_SLOTS, -1)
    return kept[: _find(observations, masks, rows, slots, kept, places)], places


@inlined
def _are_alike(array: Array, one: int, other: int) -> bool:
    """The last word overlaps the one before it, to end where a row does."""
    last, differing = array.shape[1] - 8, 0
    for first in range(0, array.shape[1], 8):
        at = min(first, last)
        differing |= get_word(array[one], at) ^ get_word(array[other], at)
    return differing == 0


@kernel(KERNELS)
def _find(seen: Array, masks: Array, rows: Array, slots: Array, kept: Array, places: Array) -> int:
    count = 0
    for index in range(len(rows)):
        row, digest = rows[index], 0
        for first in range(0, seen.shape[1] - 7, 8):
            digest = wrapping_product(
                digest ^ digest >> 32 ^ get_word(seen[row], first), _SCRAMBLER
            )
        slot = digest >> 40 & _SLOTS - 1
        other = kept[slots[slot]] if slots[slot] >= 0 else row
        if other == row or not (_are_alike(seen, row, other) and _are_alike(masks, row, other)):
            slots[slot], kept[count] = count, row
            count += 1
        places[index] = slots[slot]
    return count
