"""What the GPU's tests share: comparing with the CPU, and a driver that only takes notes."""

import ctypes
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver

from rainbow_envs import DeviceError, make_batch
from rainbow_envs.jit.cuda.blocks import SIMULATED
from rainbow_envs.jit.cuda.launching import open_gpu

OK = driver.CUresult.CUDA_SUCCESS


def why_no_device():
    try:
        open_gpu(0)
    except DeviceError as error:
        return str(error)
    return ""


_NO_DEVICE = why_no_device()
needs_gpu_or_simulator = pytest.mark.skipif(
    bool(_NO_DEVICE), reason=f"needs a GPU or NUMBA_ENABLE_CUDASIM=1: {_NO_DEVICE}"
)
needs_gpu = pytest.mark.skipif(
    SIMULATED or bool(_NO_DEVICE), reason=f"needs a GPU: {_NO_DEVICE or 'this is the simulator'}"
)
needs_compiler = pytest.mark.skipif(SIMULATED, reason="the simulator compiles nothing")


def twins(game, num_envs, **settings):
    return [make_batch(game, num_envs, device=device, **settings) for device in ("cpu", "cuda")]


def assert_same(on_cpu, on_gpu, what=""):
    """Arrays or steps, byte for byte."""
    if isinstance(on_cpu, tuple):
        for name, one, other in zip(on_cpu._fields, on_cpu, on_gpu, strict=True):
            assert_same(one, other, name)
        return
    assert (on_gpu.dtype, on_gpu.shape) == (on_cpu.dtype, on_cpu.shape), what
    assert np.asarray(on_gpu).tobytes() == on_cpu.tobytes(), what


def play_alike(cpu, gpu, steps):
    """Random play on both. Returns the last two steps, and how many games ended."""
    ended = 0
    for _ in range(steps):
        actions = cpu.sample_actions(), gpu.sample_actions()
        assert_same(*actions, "actions")
        last = cpu.step(actions[0]), gpu.step(actions[1])
        assert_same(*last)
        ended += int((last[0].terminated | last[0].truncated).sum())
    return *last, ended


def as_rows(step):
    return [array.reshape(-1, array.shape[-1]) for array in step[:2]]


class NotingDriver:
    """Stands in for the driver's functions. Its memory is the host's, and it runs no kernel."""

    def __init__(self):
        self.calls, self.launches, self.memory = [], [], {}
        self.failures = {}  # by function: the status that it returns
        self.version, self.capability, self.room = driver.CUDA_VERSION, (9, 0), 1 << 30
        self.capturing, self.is_busy, self.depth, self.current = None, False, 0, 0
        events = itertools.count(1000)
        self._answers = {
            "cuInit": lambda flags: (OK,),
            "cuDriverGetVersion": lambda: (OK, self.version),
            "cuCtxGetDevice": lambda: (OK, self.current),
            "cuDeviceGetCount": lambda: (OK, 2),
            "cuDeviceGetAttribute": lambda key, _: (OK, self.capability["MINOR" in key.name]),
            "cuModuleGetFunction": lambda module, name: (OK, name.decode()),
            "cuEventCreate": lambda flags: (OK, next(events)),
            "cuEventQuery": self._query,
            "cuStreamIsCapturing": self._capture_status,
            "cuLaunchKernel": self._launch,
            "cuMemAlloc": self._allocate,
            "cuMemFree": self._free,
            "cuMemcpyHtoDAsync": self._copy,
            "cuMemcpyDtoH": self._copy,
            "cuCtxPushCurrent": self._enter,
            "cuCtxPopCurrent": self._enter,
        }

    def __getattr__(self, name):
        real = getattr(driver, name)
        if not name.startswith("cu"):
            return real

        def call(*args):
            self.calls.append((name, *args))
            if name in self.failures:
                return (self.failures[name],)
            return self._answers.get(name, lambda *_: (OK, 0))(*args)

        return call

    def named(self, name):
        return [call[1:] for call in self.calls if call[0] == name]

    def _launch(self, code, blocks, y, z, threads, ty, tz, shared, stream, pointers, extra):
        assert self.depth
        self.launches.append(SimpleNamespace(name=code, shared=shared, stream=stream))
        return (OK,)

    def _allocate(self, size):
        if size + sum(map(len, self.memory.values())) > self.room:
            return driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None
        memory = np.zeros(size, np.uint8)
        self.memory[memory.ctypes.data] = memory
        return OK, memory.ctypes.data

    def _free(self, address):
        del self.memory[address]
        return (OK,)

    def _copy(self, target, source, size, stream=None):
        ctypes.memmove(target, source, size)
        return (OK,)

    def _enter(self, context=None):
        self.depth += -1 if context is None else 1
        return (OK,)

    def _query(self, event):
        return (driver.CUresult.CUDA_ERROR_NOT_READY if self.is_busy else OK,)

    def _capture_status(self, stream):
        return OK, driver.CUstreamCaptureStatus(int(stream == self.capturing))


def foreign(array, **changes):
    """Memory of ours, as another library would offer it."""
    interface = array.__cuda_array_interface__ | {"stream": None} | changes
    return SimpleNamespace(__cuda_array_interface__=interface, keeps=array)
