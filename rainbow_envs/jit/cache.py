"""Kernels on disk: never stale, never another's, and never a reason to fail.

Numba's cache watches one source file, has no checksum, and does not lock its index. So a kernel is
named after all that decides its machine code, which gives each variant files of its own, and those
are loaded only if they match their checksum.
"""

import contextlib
import functools
import hashlib
import inspect
import sys
from pathlib import Path
from types import FunctionType
from typing import Any

import numba

from rainbow_envs.jit import shortcuts
from rainbow_envs.jit.fingerprint import UnknowableError, fingerprint

OPTIONS = {"nopython": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

#: The titles of the kernels that were compiled or loaded, which fixes their code for good.
started: set[str] = set()


def renamed(function: Any, name: str) -> FunctionType:
    copy = FunctionType(
        function.__code__, function.__globals__, name, function.__defaults__, function.__closure__
    )
    copy.__qualname__, copy.__module__ = name, function.__module__
    return copy


def load_or_compile(function: Any, title: str, keeps_gil: bool, signature: tuple[Any, ...]) -> Any:
    """A dispatcher that takes `signature` alone."""
    started.add(title)
    jit = shortcuts.kernel_jit if shortcuts.ENABLED else numba.jit
    # Numba raises RuntimeError if no folder is writable.
    with contextlib.suppress(UnknowableError, RuntimeError, OSError):
        source = Path(inspect.getfile(function)).read_bytes()
        name = f"{function.__name__}_{fingerprint(function, keeps_gil, signature, source)}"
        dispatcher = jit(renamed(function, name), **OPTIONS, nogil=not keeps_gil, cache=True)
        folder = Path(dispatcher.stats.cache_path)
        seal = folder / f"{name}.sha256"
        if not seal.exists() or seal.read_bytes() != _checksum(folder, name):
            announce(title)
            for path in folder.glob(f"*{name}*.nb[ic]"):
                path.unlink(missing_ok=True)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        if dispatcher.stats.cache_misses or not seal.exists():
            seal.write_bytes(_checksum(folder, name))
        return dispatcher
    announce(title)
    return numba.jit([signature], **OPTIONS, nogil=not keeps_gil)(function)


def _checksum(folder: Path, name: str) -> bytes:
    files = sorted(folder.glob(f"*{name}*.nb[ic]"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


@functools.cache
def announce(title: str) -> None:
    print(f"Compiling {title} for its first use...", file=sys.stderr, flush=True)
