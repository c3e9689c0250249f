"""Scripted policies on a GPU: device arrays in, and a device array of actions out."""

from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from rainbow_agents.policies.translation import Translation
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import inlined
from rainbow_envs.jit.cuda import arrays
from rainbow_envs.jit.cuda.arrays import DeviceArray
from rainbow_envs.jit.cuda.blocks import THREADS, Block, overlay, wait_for_block
from rainbow_envs.jit.cuda.driver import Gpu
from rainbow_envs.jit.cuda.launching import Kernel, as_table, block_kernel, gpu_holding, shared_gpu
from rainbow_envs.seating.kernel import Choose
from rainbow_envs.support.checks import described
from rainbow_envs.support.errors import InputError

_FIRST_COLUMN = 2  # in a list of sources, 0 and 1 stand for themselves
#: By policy and GPU. A captured graph reads them, so they last as long as the policy.
_sources: WeakKeyDictionary[object, dict[int, tuple[DeviceArray, ...]]] = WeakKeyDictionary()


@inlined
def _gather(block: Block, table: Array, sources: Array, start: int) -> None:
    """Copy the block's rows to shared memory, as the policy's own options would have them."""
    column, words = block.thread, _words_for(sources)
    while column < len(sources):
        source = sources[column]
        for row in range(block.stop - block.first):
            is_copied = source >= _FIRST_COLUMN
            entry = table[block.first + row, source - _FIRST_COLUMN] if is_copied else source
            overlay(block.shared, start + row * words, table[0, : len(sources)])[column] = entry
        column += THREADS


@inlined
def _words_for(sources: Any) -> int:
    """Odd, so that neighboring rows lie in different banks of memory."""
    return len(sources) + 7 >> 3 | 1


@cache
def _kernel_for(title: str, choose: Choose) -> Kernel:
    @block_kernel(title)
    def choose_all(
        block: Block,
        observations: Array,
        masks: Array,
        seen_from: Array,
        mask_from: Array,
        players: int,
        actions: Array,
    ) -> None:
        masks_start = (block.stop - block.first) * _words_for(seen_from)
        _gather(block, observations, seen_from, 0)
        _gather(block, masks, mask_from, masks_start)
        wait_for_block()
        own, row = block.thread, block.first + block.thread
        if row < block.stop:
            seen_at, mask_at = own * _words_for(seen_from), own * _words_for(mask_from)
            seen = overlay(block.shared, seen_at, observations[0, : len(seen_from)])
            mask = overlay(block.shared, masks_start + mask_at, masks[0, : len(mask_from)])
            chosen = choose(seen, mask, players)
            is_known = 0 <= chosen < len(mask_from)
            actions[row] = mask_from[chosen] - _FIRST_COLUMN if is_known else chosen

    return choose_all


def choose_on_gpu(
    policy: object,
    title: str,
    choose: Choose,
    table: tuple[tuple[int, int], int, Translation | None],
    observations: Any,
    masks: Any,
) -> DeviceArray:
    """`table` has the lengths of the two kinds of row, the players, and their translation."""
    sizes, players, translation = table
    with gpu_holding(masks) as gpu:
        given = _checked(gpu, observations, "observations"), _checked(gpu, masks, "masks")
        leading = given[1].shape[:-1]
        if not leading or [each.shape for each in given] != [(*leading, size) for size in sizes]:
            raise InputError(
                f"expected rows of {sizes[0]} and {sizes[1]} entries for "
                f"{players} players, not shapes {given[0].shape} and {given[1].shape}"
            )
        uploaded = _sources.setdefault(policy, {})
        if gpu.index not in uploaded:
            gpu.refuse_in_graph("hold a policy's first call: call it once before the capture")
            uploaded[gpu.index] = _upload_sources(gpu.index, sizes, translation)
        sources, actions = uploaded[gpu.index], arrays.empty(gpu, leading, np.int64)
        tables = (as_table(gpu, _as_rows(each), np.int8) for each in given)
        args = *tables, *sources, players, actions.reshape(actions.size)
        shared = 8 * sum(map(_words_for, sources))
        _kernel_for(title, choose)(gpu, actions.size, *args, shared_per_row=shared)
        return actions


def _checked(gpu: Gpu, given: Any, name: str) -> DeviceArray:
    array = arrays.borrowed(gpu, given, name)
    if array is None:
        raise InputError(f"the masks are on the GPU, so the {name} must be there too")
    if array.dtype.kind not in "biu" and array.dtype not in (np.float32, np.float64):
        raise InputError(f"{name} must be whole numbers or float32, not {described(array)}")
    if array.ndim > 2 and not arrays.is_packed(array):
        raise InputError(f"{name} with more than two axes must be contiguous")
    return array


def _as_rows(array: DeviceArray) -> DeviceArray:
    return array if array.ndim == 2 else array.reshape(-1, array.shape[-1])


def _upload_sources(
    index: int, sizes: tuple[int, int], translation: Translation | None
) -> tuple[DeviceArray, ...]:
    """Where each entry of the policy's observation and mask comes from."""
    seen, mask = (_FIRST_COLUMN + np.arange(size, dtype=np.int64)[None] for size in sizes)
    if translation is not None:
        seen, mask = translation.inputs(seen, mask)
    with shared_gpu(index) as gpu:
        uploaded = tuple(arrays.to_device(gpu, row[0]) for row in (seen, mask))
        gpu.wait()  # so that any stream may read them
        return uploaded
