"""Names, signatures and flags that programs rely on.

Every line of `public_surface.txt` must stay true. After adding to the surface, write the file
again with `python tests/test_public_surface.py`, and check that the diff only adds.
"""

import importlib
import inspect
from pathlib import Path

import typer

from rainbow_envs.core.catalog import GAME_IDS
from rainbow_training.main import app

PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = ["rainbow_envs", "rainbow_agents", "rainbow_training"]
MODULES += [f"rainbow_envs.{game_id}" for game_id in GAME_IDS]


def describe(name, value):
    yield name
    if inspect.isclass(value):
        ours = [base for base in value.__mro__ if base.__module__.startswith("rainbow_")]
        members = {key for base in ours for key in (*vars(base), *inspect.get_annotations(base))}
        for key in members:
            member = getattr(value, key, None)
            if not key.startswith("_") or (key == "__init__" and ours[0].__name__ != "Policy"):
                yield from describe(f"{name}.{key}", member if inspect.isroutine(member) else None)
    elif inspect.isroutine(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            bare = parameter.replace(annotation=parameter.empty)
            if not isinstance(bare.default, int | float | str | None):
                bare = bare.replace(default=bare.empty)
            is_positional = parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
            yield f"{name}({place}: {bare})" if is_positional else f"{name}({bare})"


def flags(name, command):
    yield name
    for parameter in command.params:
        yield from (f"{name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {inner}", subcommand)


def surface():
    lines = set(flags("rainbow", typer.main.get_command(app)))
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            lines.update(describe(f"{module.__name__}.{name}", getattr(module, name)))
    return sorted(lines)


def test_the_public_surface_is_the_pinned_one():
    assert surface() == PINNED.read_text().splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
