"""Public names whose modules are slow to import, or need an extra."""

import importlib
from collections.abc import Callable
from typing import Any


def lazy_names(
    package: str, names: dict[str, list[str]], check: Callable[[], None] = lambda: None
) -> Callable[[str], Any]:
    """A package's `__getattr__`, from the names in each submodule. `check` runs first."""

    def find(name: str) -> Any:
        for module, its_names in names.items():
            if name in its_names:
                check()
                return getattr(importlib.import_module(f"{package}.{module}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
