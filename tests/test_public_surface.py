"""Names, signatures and flags that programs rely on.

Every line of `public_surface.txt` must stay true. After adding to the surface, write the file
again with `python tests/test_public_surface.py`, and check that the diff only adds.
"""

import ast
import importlib
import importlib.util
import inspect
import re
from pathlib import Path

import typer

from rainbow_agents.benchmarks.suites import TableResults
from rainbow_envs.adapters.aec import RainbowAECEnv
from rainbow_envs.adapters.gymnasium_env import RainbowEnv, RainbowVectorEnv
from rainbow_envs.adapters.parallel import RainbowParallelEnv
from rainbow_envs.core.catalog import GAME_IDS
from rainbow_envs.core.layout import Encoding, Layout
from rainbow_training.main import app
from rainbow_training.runs.starting import Run

PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = ["rainbow_envs", "rainbow_agents", "rainbow_agents.cluster", "rainbow_training"]
MODULES += [f"rainbow_envs.{game_id}" for game_id in GAME_IDS]
MODULES += ["rainbow_envs.openspiel", "rainbow_agents.openspiel"]
#: Classes that users are handed, and do not import.
RETURNED = [
    RainbowAECEnv,
    RainbowParallelEnv,
    RainbowEnv,
    RainbowVectorEnv,
    Encoding,
    Layout,
    TableResults,
    Run,
]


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


def without_importing(module):
    """The public classes and functions of a module, as empty shells made from its source."""
    tree = ast.parse(Path(importlib.util.find_spec(module).origin).read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            node.bases = []
        elif isinstance(node, ast.FunctionDef):
            node.body = [ast.Pass()]
    kept = [
        ast.unparse(node)
        for node in tree.body
        if isinstance(node, ast.ClassDef | ast.FunctionDef)
        or ast.unparse(node).startswith("__all__")
    ]
    shells = {"__name__": module}
    exec("\n".join(["from __future__ import annotations", *kept]), shells)
    return {name: shells[name] for name in shells["__all__"]}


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
    for name, shell in without_importing("rainbow_training.rllib").items():  # it needs Ray
        lines.update(describe(f"rainbow_training.rllib.{name}", shell))
    for returned in RETURNED:
        described = describe(returned.__name__, returned)
        lines.update(line for line in described if ".__init__" not in line)
    # Users only open a Cluster and pass it on. Its methods serve our own commands.
    return sorted(line for line in lines if not re.search(r"\.Cluster\.[a-z]", line))


def test_the_public_surface_is_the_pinned_one():
    assert surface() == PINNED.read_text().splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
