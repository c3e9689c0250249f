"""Compiled kernels on disk: never stale, and never a reason for an import to fail."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

from rainbow_envs.jit.fingerprint import fingerprint

_COMPILER_SOURCE = Path(__file__).with_name("compiling.py").read_text(encoding="utf-8")
_announced: set[str] = set()
_started: set[str] = set()


class KernelCache:
    """Numba's cache, stamped with a fingerprint, and silent where nothing can be written."""

    cache_path = None

    def __init__(self, function: Callable[..., Any], title: str) -> None:
        self._function = function
        self._title = title
        self._cache: Any = caching.NullCache()

    def load_overload(self, signature: Any, context: Any) -> Any:
        _started.add(self._title)
        loaded = None
        with contextlib.suppress(RuntimeError):  # no folder is writable
            self._cache = _FingerprintCache(self._function)
        # A damaged file fails in many ways, and compiling again mends them all.
        try:
            loaded = self._cache.load_overload(signature, context)
        except Exception:
            with contextlib.suppress(OSError):
                self._cache.flush()
        if loaded is None and self._title not in _announced:
            _announced.add(self._title)
            print(f"Compiling {self._title} for its first use...", file=sys.stderr, flush=True)
        return loaded

    def save_overload(self, signature: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next run a compile
            self._cache.save_overload(signature, data)


class _FingerprintCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = fingerprint(function) + _COMPILER_SOURCE + str(numba.config.BOUNDSCHECK)
        # Each version of the code has files of its own, so processes never mix versions.
        name = f"{function.__qualname__}-{hashlib.sha256(stamp.encode()).hexdigest()[:20]}"
        name += f".py{sys.version_info.major}{sys.version_info.minor}"
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, name, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, which takes longer than the rest.
        return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return signature, codegen.magic_tuple()


def has_started(title: str) -> bool:
    """Whether a kernel of this title was compiled or loaded, which fixes its code for good."""
    return title in _started
