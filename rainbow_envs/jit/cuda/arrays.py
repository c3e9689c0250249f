"""Arrays on the GPU, given to other libraries and taken from them with no copy."""

import ctypes
import functools
import sys
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np

from rainbow_envs.jit.cuda.driver import DEFAULT_STREAM, Gpu, torch_stream
from rainbow_envs.support.errors import InputError

_UNORDERED = -1  # DLPack's stream for a consumer that needs no waiting
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DeviceArray:
    """An array on the GPU, for `from_dlpack` in torch, JAX or CuPy.

    `np.asarray` waits for the device, and copies it to the host.
    """

    def __init__(
        self,
        gpu: Gpu,
        owner: object,
        address: int,
        shape: tuple[int, ...],
        dtype: Any,
        strides: tuple[int, ...] | None = None,
    ) -> None:
        self._gpu, self._owner, self._address = gpu, owner, address
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.ndim, self.size = len(shape), prod(shape)
        self.nbytes: int = self.size * self.dtype.itemsize
        packed = _packed_strides(shape, self.dtype.itemsize)
        self._strides = strides or packed
        pairs = zip(shape, self._strides, packed, strict=True)
        self._is_packed = not strides or all(n == 1 or one == other for n, one, other in pairs)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype} of shape {self.shape} on cuda:{self._gpu.index}>"

    def reshape(self, *shape: Any) -> "DeviceArray":
        """The same memory in another shape."""
        shape = unreadable(self).reshape(*shape).shape
        return DeviceArray(self._gpu, self._owner, self._address, shape, self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise InputError("an array on the GPU reaches NumPy only as a copy")
        with self._gpu as gpu:
            gpu.wait()
            return download(self).astype(dtype or self.dtype, copy=False)

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __eq__(self, other: object) -> bool:
        raise TypeError("a DeviceArray does no arithmetic: take from_dlpack or np.asarray of it")

    __hash__ = object.__hash__

    def __reduce__(self) -> Any:
        raise TypeError("a DeviceArray cannot be pickled or copied: take np.asarray of it")

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        with self._gpu as gpu:
            return {
                "version": 3,
                "shape": self.shape,
                "typestr": self.dtype.str,
                "data": (self._address if self.size else 0, False),
                "strides": None,
                "stream": None if gpu.is_capturing else gpu.stream,
            }

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._gpu.dlpack_type, self._gpu.index

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a DeviceArray is shared where it lies: copy it afterwards")
        if stream != _UNORDERED:
            with self._gpu as gpu:
                gpu.order(gpu.stream, stream or DEFAULT_STREAM)
        # NumPy makes the capsule and minds its lifetime. In it, the device follows the address.
        capsule = unreadable(self).__dlpack__()
        device = _capsule_pointer(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
        (ctypes.c_int32 * 2).from_address(device)[:] = list(self.__dlpack_device__())
        return capsule


@functools.lru_cache(maxsize=256)
def _packed_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape)))


def gpu_of(array: DeviceArray) -> Gpu:
    return array._gpu


def is_packed(array: DeviceArray) -> bool:
    """Whether it is C-contiguous, as all that we make are."""
    return array._is_packed


def as_parameters(array: DeviceArray) -> tuple[int, ...]:
    """An array in Numba's calling convention. Two null pointers come first."""
    return 0, 0, array.size, array.dtype.itemsize, array._address, *array.shape, *array._strides


def unreadable(array: DeviceArray) -> np.ndarray:
    """A NumPy array at the same address, for its arithmetic on shapes. Reading it would crash."""
    interface = {
        "version": 3,
        "shape": array.shape,
        "typestr": f"|V{array.dtype.itemsize}",
        "data": (array._address, False),
        "strides": array._strides,
    }
    entries = np.asarray(SimpleNamespace(__array_interface__=interface, of=array))
    return np.asarray(entries.view(array.dtype))


def empty(gpu: Gpu, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
    memory = gpu.allocate(prod(shape) * np.dtype(dtype).itemsize)
    return DeviceArray(gpu, memory, memory.address, shape, dtype)


def zeros(gpu: Gpu, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
    array = empty(gpu, shape, dtype)
    clear(array)
    return array


def clear(array: DeviceArray) -> None:
    array._gpu.zero(array._address, array.nbytes)


def to_device(gpu: Gpu, source: np.ndarray) -> DeviceArray:
    array = empty(gpu, source.shape, source.dtype)
    upload(source, array)
    return array


def upload(source: np.ndarray, target: DeviceArray) -> None:
    if target.size:
        target._gpu.upload(source, target._address)


def download(array: DeviceArray, row: int | None = None) -> np.ndarray:
    """A copy of it, or of one row with its axis kept. Wait for the device first."""
    host = np.empty(array.shape if row is None else (1, *array.shape[1:]), array.dtype)
    if host.size:
        array._gpu.download(array._address + (row or 0) * host.nbytes, host)
    return host


def with_axis(array: DeviceArray, axis: int) -> DeviceArray:
    """With a new axis of length 1."""
    shape = (*array.shape[:axis], 1, *array.shape[axis:])
    strides = None if is_packed(array) else (*array._strides[:axis], 0, *array._strides[axis:])
    return DeviceArray(array._gpu, array._owner, array._address, shape, array.dtype, strides)


def borrowed(gpu: Gpu, given: Any, name: str, *, to_write: bool = False) -> DeviceArray | None:
    """Any library's array, ready for work on the GPU's stream; `None` if it is on the host."""
    if isinstance(given, DeviceArray) and given._gpu is gpu:
        return given
    interface = getattr(given, "__cuda_array_interface__", None)
    if interface is None:
        return None
    address, is_read_only = interface["data"]
    if address and (index := gpu.index_at(address)) != gpu.index:
        raise InputError(f"{name} is on cuda:{index}: move it to cuda:{gpu.index}")
    if interface.get("mask") is not None or (to_write and is_read_only):
        raise InputError(f"{name} must not be {'read-only or ' if to_write else ''}masked")
    if interface.get("stream"):
        gpu.order(interface["stream"], gpu.stream)
    elif isinstance(given, getattr(sys.modules.get("torch"), "Tensor", ())):
        # Its `__dlpack__` would refuse unless this GPU were torch's current one.
        gpu.order(torch_stream(gpu.index) or DEFAULT_STREAM, gpu.stream)
    elif hasattr(given, "__dlpack__"):  # JAX names no stream, but orders ours if asked so
        given.__dlpack__(stream=gpu.stream)
    gpu.hold(given)
    shape, strides = tuple(interface["shape"]), tuple(interface.get("strides") or ())
    return DeviceArray(gpu, given, address, shape, interface["typestr"], strides)


def overlap(one: DeviceArray, other: DeviceArray) -> bool:
    """Whether two packed arrays share memory."""
    ends = one._address + one.nbytes, other._address + other.nbytes
    return max(one._address, other._address) < min(ends)
