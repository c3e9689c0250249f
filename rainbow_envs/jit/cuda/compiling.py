"""How `@compiled` functions become a GPU's machine code, and how that is kept on disk.

As on the CPU, a kernel's file is named after all that decides its code, and has a checksum.
"""

import contextlib
import functools
import hashlib
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba
from cuda.bindings import nvjitlink, nvvm
from numba import cuda
from numba.cuda import compiler
from numba.cuda.cudadrv import nvrtc
from numba.cuda.cudadrv.nvvm import compile_ir
from numba.cuda.extending import typeof_impl

from rainbow_envs.jit import cache, compiling
from rainbow_envs.jit.cuda.blocks import THREADS, entry_to
from rainbow_envs.jit.fingerprint import UnknowableError, fingerprint
from rainbow_envs.support.errors import DeviceError, InputError
from rainbow_envs.support.outputs import write_atomically

_SOURCES = tuple(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_BOUNDS = THREADS, 8  # leave registers for as many blocks as an H100's shared memory holds
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@functools.cache
def _device_function(function: Any) -> Any:
    # All inlined, so that the compiler knows which pointers are into shared memory.
    return cuda.jit(function.func, device=True, forceinline=True, debug=False, opt=True)


typeof_impl.register(compiling.Compiled)(lambda f, how: typeof_impl(_device_function(f), how))
compiling.forgetters.append(_device_function.cache_clear)


def ptx_for(body: Any, signature: tuple[Any, ...], capability: tuple[int, int]) -> str:
    """A kernel named as `body` is, whose parameters are those of `entry_to(body)`."""
    # This is `cuda.compile_ptx` in its two halves, because it has no option for `fma`. Fusing a
    # product with a sum rounds differently from the CPU, and a policy would break ties otherwise.
    types = numba.int64, numba.int64, numba.types.Tuple(signature)
    options = {"device": False, "abi": "numba", "debug": False, "opt": True}
    library, _ = compiler._compile_pyfunc_with_fixup(
        entry_to(body), types, cc=capability, launch_bounds=_BOUNDS, **options
    )
    # Tables move from constant memory to global. The first has 64 KB, and serves one index at once.
    modules = [text.replace("addrspace(4)", "addrspace(1)") for text in library.llvm_strs]
    arch = nvrtc.get_arch_option(*capability)
    ptx: str = compile_ir(modules, arch=arch, opt=3, fma=False).decode().strip("\0")
    (name,) = re.findall(r"\.entry (\w+)", ptx)
    return ptx.replace(name, body.__name__)


def assembled(ptx: str, capability: tuple[int, int]) -> bytes:
    """Machine code, which a driver older than the toolkit can load. PTX it could not."""
    major, minor = capability
    try:
        linker = nvjitlink.create(1, [f"-arch=sm_{major}{minor}"])
    except nvjitlink.nvJitLinkError:
        raise DeviceError(
            f"this CUDA toolkit does not know compute capability {major}.{minor}: upgrade it"
        ) from None
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx), "kernel")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        return bytes(cubin)
    except nvjitlink.nvJitLinkError as error:
        raise DeviceError(
            f"CUDA {nvjitlink.version()[0]}'s linker refuses the compiler's code ({error}): "
            'install ".[cuda12]" beside a torch for CUDA 12, and ".[cuda]" otherwise'
        ) from None
    finally:
        nvjitlink.destroy(linker)


def load_or_compile(
    body: Any, title: str, signature: tuple[Any, ...], capability: tuple[int, int]
) -> bytes:
    path = None
    # Numba raises RuntimeError if no folder is writable.
    with contextlib.suppress(UnknowableError, RuntimeError, OSError):
        toolkit = version("numba-cuda"), nvvm.version(), nvjitlink.version(), _SOURCES
        name = f"{body.__name__}_{fingerprint(body, signature, capability, toolkit)}.cubin"
        path = Path(numba.jit(entry_to, cache=True).stats.cache_path, name)
        stored = path.read_bytes()
        if stored[:_CHECKSUM_BYTES] == _checksum(path, stored[_CHECKSUM_BYTES:]):
            return stored[_CHECKSUM_BYTES:]
    cache.announce(f"{title} for the GPU,")
    cubin = assembled(ptx_for(body, signature, capability), capability)
    if path:
        with contextlib.suppress(InputError, OSError):
            write_atomically(path, _checksum(path, cubin) + cubin)
    return cubin


def _checksum(path: Path, cubin: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + cubin).digest()
