"""What a kernel may use on the GPU: its block of threads, and the memory that they share.

A thread that works on its own row in the GPU's main memory touches 32 places for its warp with
every instruction. So a block copies its rows to shared memory and back, in whole lines.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import cuda
from numba.core.cgutils import create_struct_proxy
from numba.extending import lower_builtin, type_callable

from rainbow_envs.jit.compiling import Function, inlined

SIMULATED = bool(cuda.config.ENABLE_CUDASIM)  # where each thread is a thread of Python
THREADS = 4 if SIMULATED else 64  # all of them copy
STAGED_ROWS = 3 if SIMULATED else 32  # one warp plays: shared memory has room for few more
SHARED_BYTES = 48 << 10  # what every GPU gives a block


class Block(NamedTuple):
    first: int  # it works on the rows from `first` to before `stop`
    stop: int
    thread: int
    shared: np.ndarray


def entry_to(body: Callable[..., None]) -> Callable[..., None]:
    """The function that each thread starts in."""

    def entry(rows: int, rows_per_block: int, args: tuple[Any, ...]) -> None:
        first = cuda.blockIdx.x * rows_per_block
        stop, shared = min(first + rows_per_block, rows), cuda.shared.array(0, numba.int64)
        body(Block(first, stop, cuda.threadIdx.x, shared), *args)

    return entry


@inlined
def wait_for_block() -> None:
    """Every thread of the block must get here."""
    cuda.syncthreads()


@inlined
def take_ticket(counters: np.ndarray, index: int) -> int:
    """Add one to a counter that all threads share, and return what it was before."""
    return int(cuda.atomic.add(counters, index, 1))


def _view(kind_of: Any, fill: Any) -> Callable[[Function], Function]:
    """Compile a function that views an array's memory: `fill(builder, view, *args)` is its code."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def unpacked(kind: Any, value: Any) -> Any:
            if isinstance(kind, numba.types.Array):
                return create_struct_proxy(kind)(context, builder, value)
            return context.cast(builder, value, kind, numba.int64)

        view = create_struct_proxy(signature.return_type)(context, builder)
        fill(builder, view, *map(unpacked, signature.args, args))
        return view._getvalue()

    def register(function: Function) -> Function:
        typer = functools.wraps(function)(lambda *kinds: kind_of(*kinds))
        type_callable(function)(lambda context: typer)
        lower_builtin(function, numba.types.VarArg(numba.types.Any))(lower)
        return function

    return register


def _fill_overlay(code: Any, view: Any, shared: Any, word: Any, like: Any) -> None:
    view._setvalue(like._getvalue())
    view.data = code.bitcast(code.gep(shared.data, [word]), like.data.type)


@_view(lambda shared, word, like: like, _fill_overlay)
def overlay(shared: np.ndarray, word: int, like: np.ndarray) -> np.ndarray:
    """An array with the shape and type of a contiguous one, in shared memory from `word` on."""
    return np.ndarray(like.shape, like.dtype, shared, 8 * word)


def _flat_view(kind: Any) -> Callable[[Function], Function]:
    def fill(code: Any, view: Any, array: Any) -> None:
        view.itemsize = size = array.itemsize.type(kind.bitwidth // 8)
        view.nitems = length = code.udiv(code.mul(array.nitems, array.itemsize), size)
        view.shape = code.insert_value(view.shape, length, 0)
        view.strides = code.insert_value(view.strides, size, 0)
        view.data = code.bitcast(array.data, view.data.type)

    return _view(lambda array: kind[::1], fill)


@_flat_view(numba.uint8)
def bytes_of(array: np.ndarray) -> np.ndarray:
    """A contiguous array's memory."""
    return np.ndarray(array.nbytes, np.uint8, array)


@_flat_view(numba.int64)
def words_of(array: np.ndarray) -> np.ndarray:
    """The whole words of a contiguous array, which must start at a multiple of eight bytes."""
    return np.ndarray(array.nbytes // 8, np.int64, array)


@inlined
def copy_alone(source: np.ndarray, target: np.ndarray) -> None:
    """One thread copies whole words. Numba would copy a record byte by byte."""
    given, taken = words_of(source), words_of(target)
    for index in range(len(given)):
        taken[index] = given[index]


@inlined
def _copy_from(index: int, source: np.ndarray, target: np.ndarray) -> None:
    while index + 3 * THREADS < len(source):  # four reads are under way at once
        first, second = source[index], source[index + THREADS]
        third, fourth = source[index + 2 * THREADS], source[index + 3 * THREADS]
        target[index], target[index + THREADS] = first, second
        target[index + 2 * THREADS], target[index + 3 * THREADS] = third, fourth
        index += 4 * THREADS
    while index < len(source):
        target[index] = source[index]
        index += THREADS


@inlined
def copy_together(block: Block, source: np.ndarray, target: np.ndarray) -> None:
    """All of a block's threads copy one contiguous array to another like it."""
    done = 0
    if not (source.ctypes.data | target.ctypes.data) & 7:
        _copy_from(block.thread, words_of(source), words_of(target))
        done = 8 * len(words_of(source))
    _copy_from(done + block.thread, bytes_of(source), bytes_of(target))
