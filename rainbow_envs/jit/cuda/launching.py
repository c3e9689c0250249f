"""Entry points on the GPU: `@block_kernel` and `@row_kernel`, and getting arrays fit for them."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from rainbow_envs.jit import cache
from rainbow_envs.jit.compiling import JIT_DISABLED, forgetters, inlined
from rainbow_envs.jit.cuda import arrays
from rainbow_envs.jit.cuda.arrays import DeviceArray
from rainbow_envs.jit.cuda.blocks import SHARED_BYTES, SIMULATED, STAGED_ROWS, THREADS, Block
from rainbow_envs.jit.cuda.driver import Gpu, current_index
from rainbow_envs.jit.cuda.simulator import SimulatedGpu, simulate
from rainbow_envs.support.errors import DeviceError

_PADDING = 16  # lets each of a kernel's arrays in shared memory start on a word


def open_gpu(index: int | None) -> Gpu:
    if JIT_DISABLED and not SIMULATED:
        raise DeviceError('a GPU runs only compiled code: unset NUMBA_DISABLE_JIT, or use "cpu"')
    return SimulatedGpu() if SIMULATED else Gpu(current_index() if index is None else index)


def gpu_holding(array: Any) -> Gpu:
    """The hold that one of our arrays was made under, or else one that all such callers share."""
    if isinstance(array, DeviceArray):
        return arrays.gpu_of(array)
    address = array.__cuda_array_interface__["data"][0]
    return shared_gpu(Gpu.index_at(address) if address and not SIMULATED else 0)


shared_gpu = functools.cache(open_gpu)


class Kernel:
    """Compiled on first use, for the types of its arguments: device arrays and whole numbers."""

    def __init__(self, title: str, body: Callable[..., None]) -> None:
        self.title, self.body = title, inlined(body)
        self._loaded: dict[tuple[Any, ...], Any] = {}
        forgetters.append(self._loaded.clear)

    def __call__(self, gpu: Gpu, rows: int, *args: Any, shared_per_row: int = 0) -> None:
        """Queue the work on `rows` rows, with this many bytes of shared memory for each."""
        if not rows:
            return
        per_block, shared = THREADS, 0
        if shared_per_row:
            fitting = min(STAGED_ROWS, (SHARED_BYTES - _PADDING) // shared_per_row)
            per_block = fitting & ~7 or fitting  # eight rows are whole words, which copy quicker
            shared = per_block * shared_per_row + _PADDING
        grid = -(-rows // per_block)
        if SIMULATED:
            cache.started.add(self.title)
            on_host = (arrays.unreadable(a) if isinstance(a, DeviceArray) else a for a in args)
            simulate(self.body, grid, shared, rows, per_block, tuple(on_host))
            return
        words = [rows, per_block]
        for arg in args:
            words += arrays.as_parameters(arg) if isinstance(arg, DeviceArray) else (arg,)
        gpu.launch(self._code(gpu, args), grid, THREADS, shared, words)

    def _code(self, gpu: Gpu, args: tuple[Any, ...]) -> Any:
        kinds = tuple(map(_kind, args))
        if (code := self._loaded.get((gpu.index, kinds))) is None:
            from rainbow_envs.jit.cuda.compiling import load_or_compile  # the simulator has none

            cache.started.add(self.title)
            signature = tuple(_numba_type(*kind) if kind else numba.int64 for kind in kinds)
            cubin = load_or_compile(self.body, self.title, signature, gpu.capability)
            code = self._loaded[gpu.index, kinds] = gpu.load(cubin, self.body.__name__)
        return code


def _kind(arg: Any) -> tuple[Any, ...]:
    return (arg.dtype, arg.ndim, arrays.is_packed(arg)) if isinstance(arg, DeviceArray) else ()


def _numba_type(dtype: np.dtype[Any], ndim: int, is_packed: bool) -> Any:
    return numba.types.Array(numba.from_dtype(dtype), ndim, "C" if is_packed else "A")


def block_kernel(title: str) -> Callable[[Callable[..., None]], Kernel]:
    """Each thread calls the function, with its `Block` first."""
    return functools.partial(Kernel, title)


def row_kernel(title: str) -> Callable[[Callable[..., None]], Kernel]:
    """The function is called once for each row, with that row's number first."""

    def decorate(function: Callable[..., None]) -> Kernel:
        on_row = inlined(function)

        def body(block: Block, *args: Any) -> None:
            if block.first + block.thread < block.stop:
                on_row(block.first + block.thread, *args)

        return Kernel(title, cache.renamed(body, function.__name__))

    return decorate


@row_kernel("the conversion of arrays")
def _convert(row: int, source: np.ndarray, target: np.ndarray) -> None:
    for column in range(target.shape[1]):
        target[row, column] = source[row, column]


def as_table(gpu: Gpu, given: DeviceArray | np.ndarray, dtype: Any) -> DeviceArray:
    """An array of one or two axes, on the device, packed, of this dtype and with two axes."""
    if isinstance(given, np.ndarray):
        given = arrays.to_device(gpu, given.astype(dtype, copy=False))
    table = given if given.ndim == 2 else arrays.with_axis(given, 1)
    if table.dtype == dtype and arrays.is_packed(table):
        return table
    converted = arrays.empty(gpu, table.shape, dtype)
    _convert(gpu, len(table), table, converted)
    return converted
