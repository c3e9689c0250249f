"""Packing work for other processes, which may find other code in the user's files, or no files."""

import sys
from pathlib import Path
from types import ModuleType

import cloudpickle  # type: ignore[import-untyped]

_EVERYWHERE = ("rainbow_envs", "rainbow_agents", "rainbow_training")

#: For the environment of a worker. threadpoolctl cannot limit Apple's Accelerate, and this can.
ONE_ACCELERATE_THREAD = {"VECLIB_MAXIMUM_THREADS": "1"}


def pack(value: object) -> bytes:
    """A pickle that holds the code it needs from the user's own modules, not just their names."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _users_modules() if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _users_modules() -> list[ModuleType]:
    """Those imported from the current folder, or from the folder of the running script."""
    folders = {Path.cwd(), Path(sys.path[0]).absolute()}
    found = []
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        # Looking in the dict does not wake lazy modules.
        contents = getattr(module, "__dict__", {})
        file = contents.get("__file__")
        if isinstance(file, str) and contents.get("__name__") == name and top not in _EVERYWHERE:
            starts = (f"{folder / top}{end}" for folder in folders for end in (".py", "/", "\\"))
            if file.startswith(tuple(starts)):
                found.append(module)
    return found
