"""Old import paths, which users' pickles and SB3 models name, kept without a file for each."""

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def keep_importable(package: str, moved: Mapping[str, str]) -> None:
    """`moved` takes an old module to its new one, or an old `module:name` to a new one."""
    sys.meta_path.append(_OldPaths(package, moved))


class _OldPaths(MetaPathFinder, Loader):
    """Python asks it last, so it stands in only for modules that are gone."""

    def __init__(self, package: str, moved: Mapping[str, str]) -> None:
        self._moved = {f"{package}.{old}": f"{package}.{new}" for old, new in moved.items()}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_old = any(old == name or old.startswith((f"{name}.", f"{name}:")) for old in self._moved)
        return ModuleSpec(name, self, is_package=True) if is_old else None

    def exec_module(self, module: ModuleType) -> None:
        def find(name: str) -> Any:
            new = self._moved.get(f"{module.__name__}:{name}") or self._moved.get(module.__name__)
            if new is None or name.startswith("__"):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            home, _, new_name = new.partition(":")
            return getattr(import_module(home), new_name or name)

        vars(module)["__getattr__"] = find
