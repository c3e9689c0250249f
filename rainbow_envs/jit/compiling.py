"""How the rules become machine code, on Numba's public API.

`@compiled` marks a function that other compiled code calls; called from Python, it runs as plain
Python. `@kernel` marks an entry point from Python, and is cached on disk.
For speed, compiled code may not allocate, index from the end, or reach the same memory through
two arguments. A signed product that may overflow is a `wrapping_product`.
"""

import functools
import gc
import inspect
import os
import pkgutil
import secrets
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted, typeof_impl

from rainbow_envs.jit import cache, shortcuts
from rainbow_envs.jit.fingerprint import is_ours

Function = TypeVar("Function", bound=Callable[..., Any])

JIT_DISABLED = bool(numba.config.DISABLE_JIT)
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
#: Each drops some compiled code, for `forget_compiled`.
forgetters: list[Callable[[], None]] = []
_seconds_compiling = 0.0


class Compiled(functools.partial[Any]):
    """A function that is itself in Python, and its machine code in a kernel."""

    inline: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"{self.func.__module__}:{self.func.__qualname__}",)


@functools.cache
def _dispatcher_of(function: Compiled) -> Any:
    # Of two symbols of one name, the first loaded wins. Numba's names are unique only within a
    # process, and kernels that different processes compiled meet through the cache.
    unique = cache.renamed(function.func, f"{function.func.__name__}_{secrets.token_hex(8)}")
    jit = shortcuts.inner_jit if shortcuts.ENABLED and is_ours(function) else numba.jit
    return jit(unique, **cache.OPTIONS, no_cpython_wrapper=True, forceinline=function.inline)


typeof_impl.register(Compiled)(lambda function, _: numba.typeof(_dispatcher_of(function)))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_dispatcher_of.cache_clear)


def compiled(function: Function, *, inline: bool = False) -> Function:
    """Compile `function` into the kernels that call it."""
    if JIT_DISABLED or isinstance(function, Compiled) or is_jitted(function):
        return function
    marked = Compiled(function)
    marked.inline = inline
    return cast(Function, functools.update_wrapper(marked, function))


def inlined(function: Function) -> Function:
    """Like `compiled`, for a function so small or hot that a call would cost more than its work."""
    return compiled(function, inline=True)


def kernel(title: str, *, keeps_gil: bool = False) -> Callable[[Function], Function]:
    """Compile an entry point on first use. Numbers are converted to their annotated types.

    One that keeps the GIL runs whole before another thread's begins, and is quicker to call.
    """

    def decorate(function: Function) -> Function:
        load = functools.cache(functools.partial(_timed_load, function, title, keeps_gil))

        latest = _fits_nothing

        def forget() -> None:
            nonlocal latest
            latest = _fits_nothing
            load.cache_clear()

        def call(*args: Any) -> Any:
            nonlocal latest
            try:
                return latest(*args)
            except TypeError:  # it was compiled for other types
                declared = inspect.signature(function).parameters.values()
                pairs = zip(declared, args, strict=True)
            signature = tuple(_SCALARS.get(p.annotation) or numba.typeof(arg) for p, arg in pairs)
            latest = matching = load(signature)
            return matching(*args)

        forgetters.append(forget)
        return function if JIT_DISABLED else cast(Function, functools.wraps(function)(call))

    return decorate


def _timed_load(*args: Any) -> Any:
    global _seconds_compiling
    started = clock_without_compiling()
    was_collecting = gc.isenabled()
    gc.disable()  # the compiler makes millions of objects, which it would search again and again
    try:
        dispatcher = cache.load_or_compile(*args)
    finally:
        if was_collecting:
            gc.enable()
    _seconds_compiling += clock_without_compiling() - started
    return dispatcher


def clock_without_compiling() -> float:
    """`time.perf_counter`, stopped while a kernel is compiled or read from the cache."""
    return time.perf_counter() - _seconds_compiling


def _fits_nothing(*args: Any) -> Any:
    raise TypeError


def forget_compiled() -> None:
    """Have every kernel find its code anew, after a function that it calls was replaced."""
    _dispatcher_of.cache_clear()
    for forget in forgetters:
        forget()
