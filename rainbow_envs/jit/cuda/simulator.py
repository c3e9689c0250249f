"""With `NUMBA_ENABLE_CUDASIM=1`, host memory and Numba's simulator stand in for a GPU."""

import ctypes
import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numba import cuda

from rainbow_envs.jit.cuda import blocks
from rainbow_envs.jit.cuda.driver import DEFAULT_STREAM, Gpu, Memory

_GARBAGE = 0x55  # what new memory holds
_one_kernel_at_a_time = threading.RLock()


class _HostMemory(Memory):
    def __init__(self, gpu: Gpu, size: int) -> None:
        self._bytes = np.full(size + 1, _GARBAGE, np.uint8)
        super().__init__(gpu, self._bytes.ctypes.data, [])


class SimulatedGpu(Gpu):
    dlpack_type = 1  # kDLCPU

    def __init__(self) -> None:
        self.index, self.chosen_stream, self.watcher = 0, None, lambda: None
        self.stream, self.is_capturing = DEFAULT_STREAM, False

    def __enter__(self) -> Self:
        _one_kernel_at_a_time.acquire()
        return self

    def __exit__(self, *error: object) -> None:
        _one_kernel_at_a_time.release()

    def allocate(self, size: int) -> Memory:
        return _HostMemory(self, size)

    def hold(self, array: object) -> None:
        """Every kernel has ended when its launch returns."""

    def zero(self, address: int, size: int) -> None:
        ctypes.memset(address, 0, size)

    def upload(self, source: np.ndarray, address: int) -> None:
        ctypes.memmove(address, source.tobytes(), source.nbytes)

    def download(self, address: int, target: np.ndarray) -> None:
        ctypes.memmove(target.ctypes.data, address, target.nbytes)

    @staticmethod
    def index_at(address: int) -> int:
        return 0

    def wait(self) -> None:
        if check := self.watcher():
            check()

    def order(self, first: int, then: int) -> None:
        """There is one stream."""


def simulate(body: Callable[..., None], grid: int, shared: int, *args: Any) -> None:
    # Arrays inside a tuple reach the kernel as they are, and not in the simulator's slow wrappers.
    cuda.jit(blocks.entry_to(body))[grid, blocks.THREADS, 0, shared](*args)
