"""A user's class, function or policy in a config, which holds only names."""

import sys
from contextlib import suppress
from functools import partial
from inspect import getsource
from typing import Any

from rainbow_agents.loading import IMPORT_PATH, imported
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError


class Named(str):
    """A name that carries the object it was given for, in this process and to workers."""

    given: Any


def named(given: Any, place: str = "") -> Named:
    """`module:name` if that finds it again. Otherwise a description, in angle brackets."""
    kind = given if hasattr(given, "__qualname__") else type(given)
    path = f"{kind.__module__}:{kind.__qualname__}"
    name = Named(path if already_imported(path) is given else f"<{kind.__qualname__}{place}>")
    name.given = given
    return name


def already_imported(name: str) -> Any:
    """What `module:name` stands for, if finding that runs no code. Otherwise `None`."""
    module, _, attribute = name.partition(":")
    return getattr(sys.modules.get(module), "__dict__", {}).get(attribute)


def code_named(name: str, setting: str) -> Any:
    if isinstance(name, Named):
        return name.given
    refuse_if_lost(name, setting)
    if not IMPORT_PATH.fullmatch(name):
        raise InputError(f"{setting} is named as module:name, as in mine:{setting}, not {name!r}")
    if not callable(code := imported(name)):
        raise InputError(f"{setting} must be a class or a function, and {name} is neither")
    return code


def refuse_if_lost(name: str, setting: str) -> None:
    in_script = name.startswith("__main__:") and already_imported(name) is None
    if in_script or (name.startswith("<") and name.endswith(">")):
        raise InputError(
            f"the run's {setting} was {name}, which cannot be imported; "
            f"pass it again in Python, as in resume(run, {setting}=...)"
        )


def source_of(code: Any) -> str | None:
    """For the record. It is never run."""
    if isinstance(code, partial):
        arguments = [*map(shown, code.args), *(f"{k}={shown(v)}" for k, v in code.keywords.items())]
        return f"{source_of(code.func) or ''}# with {', '.join(arguments)}\n"
    with suppress(OSError, TypeError):
        return getsource(code)
    return None
