"""A hash of everything that ends up inside a compiled function.

Numba's own cache watches only the file that defines a function, so it runs stale code after a
callee or a constant in another file changes. This follows the calls instead. It reads loaded
code, not files, so an edit made while a program is running cannot mislabel old code as new.
"""

import hashlib
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType

import numpy as np


def fingerprint(function: Callable[..., object]) -> str:
    """Hash `function` with all the functions and constants that it reaches."""
    return hashlib.sha256("\n".join(_describe(function, set())).encode()).hexdigest()


def _describe(value: object, seen: set[object]) -> Iterator[str]:
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType):
        yield value.__qualname__
        if value not in seen:
            seen.add(value)
            for part in (value.__code__, *_referenced_by(value)):
                yield from _describe(part, seen)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names}"
        yield from _describe(value.co_consts, seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, int | float | str | np.generic | None):
        yield repr(value)


def _referenced_by(function: FunctionType) -> Iterator[object]:
    names = function.__code__.co_names
    yield function.__defaults__
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    # A primitive's machine code is written by a second function: see `words.py`.
    yield getattr(function, "emitter", None)
    for name in names:
        value = function.__globals__.get(name)
        if not isinstance(value, ModuleType):
            yield value
        elif value.__name__.partition(".")[0] not in ("numba", "numpy", "llvmlite"):
            yield from (vars(value).get(attribute) for attribute in names)
