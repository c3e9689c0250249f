"""MkDocs' hooks. They make the pages that would only repeat the README and the code."""

import importlib
import re
from pathlib import Path

from mkdocs.structure.files import File

from rainbow_envs.core.catalog import GAME_IDS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
README = (ROOT / "README.md").read_text("utf-8")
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


def on_config(config):
    """The pages come in the order of the README's table."""
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", README.partition("\n## Docs\n")[2])
    pages = ["tutorial.md", *listed, *sorted(page.name for page in DOCS.glob("*.md"))]
    reference = [{module: f"reference/{module}.md"} for module in MODULES]
    config.nav = ["index.md", *dict.fromkeys(pages), {"Reference": ["examples.md", *reference]}]


def on_files(files, config):
    scripts = sorted(path.relative_to(DOCS).as_posix() for path in DOCS.glob("examples/**/*.py"))
    pages = {
        "index.md": README.replace("(docs/examples)", "(examples.md)").replace("](docs/", "]("),
        "examples.md": "# Examples\n\n" + "".join(f"- [{path}]({path})\n" for path in scripts),
        "LICENSE": (ROOT / "LICENSE").read_text("utf-8"),
    }
    pages |= {f"reference/{module}.md": reference_of(module) for module in MODULES}
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))


def reference_of(module):
    imported = importlib.import_module(module)
    page = f"# {module}\n\n{imported.__doc__}\n\n"
    for name in sorted(set(imported.__all__) - set(GAME_IDS)):
        # A game's `env` and its like are bound methods, which only their class documents.
        is_constructor = name.endswith("env") and module.endswith(GAME_IDS)
        owner = "rainbow_envs.adapters.constructors.Constructors" if is_constructor else module
        page += f"::: {owner}.{name}\n\n"
    return page
