"""MkDocs' hook that writes the reference from the code."""

import importlib

from mkdocs.structure.files import File

from rainbow_envs.core.catalog import GAME_IDS

#: Each gets a page with the names in its `__all__`.
MODULES = (
    "rainbow_envs",
    *(f"rainbow_envs.{game_id}" for game_id in GAME_IDS),
    "rainbow_envs.openspiel",
    "rainbow_agents",
    "rainbow_agents.cluster",
    "rainbow_agents.openspiel",
    "rainbow_training",
)


def on_files(files, config):
    pages = {
        "reference.md": "# Python API\n\n" + "".join(map(reference_of, MODULES)),
        "commands.md": "# Commands\n\n`rainbow --help` lists them.\n",
        "settings.md": "# Settings and options\n\n`rainbow train --help` lists the settings.\n",
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))


def reference_of(module):
    imported = importlib.import_module(module)
    page = f"## {module}\n\n{imported.__doc__}\n\n"
    for name in sorted(set(imported.__all__) - set(GAME_IDS)):
        # A game's `env` and its like are bound methods, which only their class documents.
        is_constructor = name.endswith("env") and module.endswith(GAME_IDS)
        owner = "rainbow_envs.adapters.constructors.Constructors" if is_constructor else module
        page += f"::: {owner}.{name}\n\n"
    return page
