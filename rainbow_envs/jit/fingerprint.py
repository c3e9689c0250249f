"""A hash of everything that decides a kernel's machine code.

It follows the calls, through loaded code and not files, so an edit made while a program is running
cannot mislabel old code as new.
"""

import functools
import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import llvmlite.binding
import numba
import numpy as np

from rainbow_envs.jit import shortcuts

try:
    CPU_FEATURES = llvmlite.binding.get_host_cpu_features().flatten()
except RuntimeError:  # LLVM cannot list them on every system
    CPU_FEATURES = ""

_LIBRARIES = ("numpy", "numba.cuda")  # known by their versions
_SETTINGS = "BOUNDSCHECK OPT CPU_NAME CPU_FEATURES ENABLE_AVX LOOP_VECTORIZE DEBUGINFO_DEFAULT"
_TOOLCHAIN = (
    (sys.version, numba.__version__, llvmlite.__version__, np.__version__, shortcuts.ENABLED),
    (llvmlite.binding.get_process_triple(), llvmlite.binding.get_host_cpu_name(), CPU_FEATURES),
    tuple(repr(getattr(numba.config, name)) for name in _SETTINGS.split()),
    tuple(
        hashlib.sha256(path.read_bytes()).digest()
        for path in sorted(Path(__file__).parent.glob("*.py"))
    ),
)


class UnknowableError(Exception):
    """The code reaches something that could change without our noticing."""


def is_ours(function: object) -> bool:
    """A user's function takes no shortcuts, and no kernel that reaches one is cached."""
    package = str(function.__module__).partition(".")[0]
    return package in ("rainbow_envs", "rainbow_agents", "rainbow_training")


def fingerprint(*parts: object) -> str:
    """Hash the compiler, the CPU and `parts`, with all the functions and constants they reach."""
    text = "\n".join(_describe((_TOOLCHAIN, parts), set()))
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _describe(value: object, seen: set[object]) -> Iterator[str]:
    if isinstance(value, functools.partial):  # marked `compiled` or `inlined`
        yield from _describe((vars(value).get("inline"), value.func), seen)
    elif isinstance(value, FunctionType) and is_ours(value):
        yield f"{value.__module__} {value.__qualname__}"
        if value not in seen:
            seen.add(value)
            cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
            used = tuple(_named_in(value.__globals__, value.__code__, set()))
            yield from _describe((value.__code__, value.__defaults__, cells, used), seen)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names}"
        yield from _describe(value.co_consts, seen)
    elif isinstance(value, tuple):
        yield f"{getattr(value, '_fields', len(value))}"
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, numba.types.Type):
        yield f"{value} {getattr(value, 'fields', '')}"
    elif isinstance(value, int | float | str | bytes | np.generic | None):
        yield repr(value)
    else:
        raise UnknowableError(value)


def _named_in(names: dict[str, object], code: CodeType, seen: set[object]) -> Iterator[object]:
    """What `code` may read from `names`, and from the modules among them."""
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from _named_in(names, inner, set())
    for value in (names[name] for name in code.co_names if name in names):
        if not isinstance(value, ModuleType):
            yield value
        elif value.__name__ not in _LIBRARIES and value not in seen:
            seen.add(value)
            yield from _named_in(vars(value), code, seen)
