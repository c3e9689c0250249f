"""Packing work for machines that do not have this one's files."""

import sys
from pathlib import Path
from types import ModuleType

from rainbow_envs.support.errors import InputError

_ON_EVERY_NODE = ("rainbow_envs", "rainbow_agents", "rainbow_training")


def pack(value: object) -> bytes:
    """A pickle that holds the code it needs from the user's own modules, not just their names."""
    from ray import cloudpickle

    registered = cloudpickle.cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _users_modules() if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(
            f"a policy cannot be sent to the cluster ({error}); have it open files and "
            "connections on its first call, or play it without Ray"
        ) from error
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
        if isinstance(file, str) and contents["__name__"] == name and top not in _ON_EVERY_NODE:
            starts = (f"{folder / top}{end}" for folder in folders for end in (".py", "/", "\\"))
            if file.startswith(tuple(starts)):
                found.append(module)
    return found
