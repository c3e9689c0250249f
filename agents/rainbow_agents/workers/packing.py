"""Packing work for other processes, which may find other code in the user's files, or no files."""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from rainbow_envs.core.house_rules import adopt, rules_in_force

_EVERYWHERE = ("rainbow_envs", "rainbow_agents", "rainbow_training")

#: For the environment of a worker. threadpoolctl cannot limit Apple's Accelerate, and this can.
ONE_ACCELERATE_THREAD = {"VECLIB_MAXIMUM_THREADS": "1"}


def pack(value: object) -> bytes:
    """`value` and the house rules, with the code they need from the user's own modules."""
    with users_modules_by_value():
        return pack_by_name(value)


def pack_by_name(value: object) -> bytes:
    """For a process that can import the user's modules."""
    return pickle.dumps([cloudpickle.dumps(part) for part in (rules_in_force(), value)])


def unpack(packed: bytes) -> Any:
    """The value. From here on, this process plays by the rules of the one that packed it."""
    packed_rules, packed_value = pickle.loads(packed)
    adopt(rules := pickle.loads(packed_rules))  # the value may hold a game
    value = pickle.loads(packed_value)
    adopt(rules)  # and may have imported a module that replaces a power
    return value


@contextmanager
def users_modules_by_value() -> Iterator[None]:
    """Have cloudpickle store their code, not just their names."""
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as undoing:
        for module in _users_modules():
            if module.__name__ not in registered:
                cloudpickle.register_pickle_by_value(module)
                undoing.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _users_modules() -> list[ModuleType]:
    """Those imported from the current folder, or from the folder of the running script."""
    # As text, since a path for each of torch's modules takes longer than a chunk of games.
    folders = {os.path.join(Path(each).absolute(), "") for each in ("", sys.path[0])}  # noqa: PTH118
    found = []
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        # Looking in the dict does not wake lazy modules.
        contents = getattr(module, "__dict__", {})
        file = contents.get("__file__")
        if isinstance(file, str) and contents.get("__name__") == name and top not in _EVERYWHERE:
            starts = (f"{folder}{top}{end}" for folder in folders for end in (".py", "/", "\\"))
            if file.startswith(tuple(starts)):
                found.append(module)
    return found
