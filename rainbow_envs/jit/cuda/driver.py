"""Every call to the CUDA driver: memory, streams and launches."""

import contextlib
import functools
import sys
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from cuda.bindings import driver

from rainbow_envs.support.checks import is_whole, shown
from rainbow_envs.support.errors import DeviceError, InputError

DEFAULT_STREAM = 1  # the driver, DLPack and the array interface all know it by this number
OLDEST_CAPABILITY = (7, 5)
_OR_CPU = 'or use device="cpu"'


def call(name: str, *args: Any) -> Any:
    status, *results = getattr(driver, name)(*args)
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise DeviceError("the GPU is out of memory: lower num_envs, or free some")
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(f"the CUDA driver failed: {name} gave {status.name}")
    return results[0] if results else None


@functools.cache
def _open(index: int) -> tuple[Any, tuple[int, int]]:
    """A GPU's primary context, which torch, JAX and CuPy use too, and its compute capability."""
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:  # the driver's library is missing
        raise DeviceError(f"no NVIDIA driver was found: install one, {_OR_CPU}") from None
    if status == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        raise DeviceError(f"no NVIDIA GPU was found: check CUDA_VISIBLE_DEVICES, {_OR_CPU}")
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(
            f"the NVIDIA driver does not start ({status.name}): check nvidia-smi, "
            "and do not fork a process that has used the GPU"
        )
    has, needs = call("cuDriverGetVersion") // 1000, driver.CUDA_VERSION // 1000
    if has < needs:
        other = ', or run pip install ".[cuda12]"' if has == 12 else ""
        raise DeviceError(f"the NVIDIA driver runs CUDA {has}, not {needs}: update it{other}")
    if index >= (count := call("cuDeviceGetCount")):
        raise DeviceError(f"there is no cuda:{index}: the last GPU is cuda:{count - 1}")
    device, attributes = call("cuDeviceGet", index), driver.CUdevice_attribute
    major, minor = (
        call("cuDeviceGetAttribute", attribute, device)
        for attribute in (
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    if (major, minor) < OLDEST_CAPABILITY:
        raise DeviceError(
            f"cuda:{index} has compute capability {major}.{minor}: use one from 7.5, {_OR_CPU}"
        )
    return call("cuDevicePrimaryCtxRetain", device), (major, minor)


def current_index() -> int:
    """The GPU that this thread has chosen, as with `torch.cuda.set_device`, or else the first."""
    try:
        return int(call("cuCtxGetDevice"))
    except RuntimeError:  # no context is current, or there is no driver
        return 0


@contextlib.contextmanager
def _inside(context: Any) -> Iterator[None]:
    """Enter a context, with leave to allocate and free while a graph is being captured."""
    relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    call("cuCtxPushCurrent", context)
    before = call("cuThreadExchangeStreamCaptureMode", relaxed)
    try:
        yield
    finally:
        call("cuThreadExchangeStreamCaptureMode", before)
        call("cuCtxPopCurrent")


def _is_capturing(stream: int) -> bool:
    not_capturing = driver.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE
    return bool(call("cuStreamIsCapturing", stream) != not_capturing)


def _event_on(stream: int) -> Any:
    event = call("cuEventCreate", driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)
    call("cuEventRecord", event, stream)
    return event


def _has_passed(event: Any) -> bool:
    return bool(driver.cuEventQuery(event)[0] != driver.CUresult.CUDA_ERROR_NOT_READY)


def _free_all(context: Any, addresses: set[int], in_use: deque[Any]) -> None:
    with contextlib.suppress(DeviceError), _inside(context):
        for address in addresses:
            call("cuMemFree", address)
        for event, _ in in_use:
            call("cuEventDestroy", event)


def stream_number(stream: Any) -> int:
    """The handle of a stream of torch, CuPy, Numba or cuda.core."""
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not is_whole(handle) or handle < 0:
        raise InputError(f"stream must be a CUDA stream or its handle, not {shown(stream)}")
    return int(handle) or DEFAULT_STREAM


def torch_stream(index: int) -> int:
    """The current stream of torch on this GPU, or 0."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return int(torch.cuda.current_stream(index).cuda_stream)
    return 0


def _callers_stream(index: int) -> int:
    """The current stream of torch or CuPy, if the program has imported them."""
    stream, cupy = torch_stream(index), sys.modules.get("cupy")
    if cupy and not stream:
        stream = cupy.cuda.get_current_stream(index).ptr
    return stream or DEFAULT_STREAM


class Memory:
    """Once nothing holds it, it goes back to `spare` for later work on the same stream."""

    def __init__(self, gpu: "Gpu", address: int, spare: list[int]) -> None:
        self.gpu, self.address, self._spare = gpu, address, spare

    def __del__(self) -> None:
        self._spare.append(self.address)


class Gpu:
    """One user's hold on a GPU. Its methods are called inside `with gpu:`, which is also a lock.

    The driver waits for the device when it frees memory, so all is kept until this object goes.
    """

    dlpack_type = 2  # kDLCUDA

    def __init__(self, index: int) -> None:
        self._context, self.capability = _open(index)
        self.index = index
        self.chosen_stream: Any = None
        self.stream, self.is_capturing = DEFAULT_STREAM, False  # as found on entering
        #: Gives a function to call after each wait, while its owner lives.
        self.watcher: Callable[[], Callable[[], None] | None] = lambda: None
        self._lock = threading.RLock()
        self._exits: list[contextlib.ExitStack] = []
        self._borrowed: list[object] = []  # by this call
        self._in_use: deque[tuple[Any, list[object]]] = deque()  # each until its event
        self._addresses: set[int] = set()
        self._spare: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        held = self._context, self._addresses, self._in_use
        weakref.finalize(self, _free_all, *held).atexit = False

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as exits:
            exits.enter_context(self._lock)
            if not self._exits:
                exits.enter_context(_inside(self._context))
                chosen = self.chosen_stream
                self.stream = (
                    _callers_stream(self.index) if chosen is None else stream_number(chosen)
                )
                self.is_capturing = _is_capturing(self.stream)
                exits.callback(self._release_later)
            self._exits.append(exits.pop_all())
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.pop().close()

    # Memory

    def allocate(self, size: int) -> Memory:
        step = 1 << max(size.bit_length() - 4, 9)  # so that arrays of like sizes share memory
        size = (size // step + 1) * step
        # A graph writes to its memory at every replay, so that is never used for anything else.
        spare = [] if self.is_capturing else self._spare[size, self.stream]
        return Memory(self, spare.pop() if spare else self._new_address(size), spare)

    def _new_address(self, size: int) -> int:
        try:
            address = int(call("cuMemAlloc", size))
        except DeviceError:
            for spare in self._spare.values():
                while spare:
                    self._addresses.remove(unused := spare.pop())
                    call("cuMemFree", unused)
            address = int(call("cuMemAlloc", size))
        self._addresses.add(address)
        return address

    def hold(self, array: object) -> None:
        """Keep another library's array until the work queued in this `with` is done.

        JAX, or torch on another stream, would give its memory away without waiting for that work.
        """
        self._borrowed.append(array)

    def _release_later(self) -> None:
        borrowed, self._borrowed = self._borrowed, []
        if self.is_capturing:  # a graph's inputs are its owner's to keep
            return
        while self._in_use and _has_passed(self._in_use[0][0]):
            call("cuEventDestroy", self._in_use.popleft()[0])
        if borrowed:
            self._in_use.append((_event_on(self.stream), borrowed))

    def zero(self, address: int, size: int) -> None:
        call("cuMemsetD8Async", address, 0, size, self.stream)

    def upload(self, source: np.ndarray, address: int) -> None:
        self.refuse_in_graph("read arrays on the host: pass device arrays")
        # The driver copies pageable memory before it returns. The caller's may be pinned.
        pageable = np.array(source, order="C")
        call("cuMemcpyHtoDAsync", address, pageable.ctypes.data, pageable.nbytes, self.stream)

    def download(self, address: int, target: np.ndarray) -> None:
        """Call `wait` first."""
        call("cuMemcpyDtoH", target.ctypes.data, address, target.nbytes)

    @staticmethod
    def index_at(address: int) -> int:
        """Which GPU holds this memory."""
        ordinal = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        return int(call("cuPointerGetAttribute", ordinal, address))

    # Order

    def wait(self) -> None:
        """Wait for every stream, since a graph may have been replayed on any."""
        self.refuse_in_graph("wait for the device: capture only steps, samples and policies")
        call("cuCtxSynchronize")
        if check := self.watcher():
            check()

    def order(self, first: int, then: int) -> None:
        """Have one stream wait for the work that another has now. A graph orders its own."""
        if first != then and not _is_capturing(first) and not _is_capturing(then):
            event = _event_on(first)
            call("cuStreamWaitEvent", then, event, 0)
            call("cuEventDestroy", event)

    def refuse_in_graph(self, what: str) -> None:
        if self.is_capturing:
            raise DeviceError(f"a CUDA graph cannot {what}")

    # Kernels

    def load(self, cubin: bytes, name: str) -> Any:
        return call("cuModuleGetFunction", call("cuModuleLoadData", cubin), name.encode())

    def launch(self, code: Any, blocks: int, threads: int, shared: int, words: list[int]) -> None:
        """Each of the kernel's parameters is one 64-bit word."""
        values = np.array(words, np.int64)
        pointers = values.ctypes.data + 8 * np.arange(len(words), dtype=np.int64)
        shape = blocks, 1, 1, threads, 1, 1
        call("cuLaunchKernel", code, *shape, shared, self.stream, pointers.ctypes.data, 0)
