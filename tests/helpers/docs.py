"""The docs' fenced blocks, and their commands with budgets small enough for a test."""

import re
import shlex
from pathlib import Path

from helpers.paths import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]

_TRAINING = "--steps 256 --set num_envs=8 --set evaluations=1 --set evaluation_games=4"
#: Flags that go last, so that they win.
_SMALL = {
    "train": f"{_TRAINING} --set threads=1 --set n_steps=32 --option max_cycles=5",
    "tune": f"{_TRAINING} --trials 1 --option max_cycles=5",
    "evaluate": "--games 4 --option max_cycles=5",
    "exploit": "--steps 512 --games 4 --set threads=1 --set num_envs=8 --set evaluation_games=4",
    "collect": "--games 2",
    "benchmark": "--deals 2",
    "train-champion": "--minutes 0.001 --device cpu --threads 1 --games-per-thread 2",
    "compare": "--games 4 --option max_cycles=5",
}


def blocks(page, language):
    """Each fenced block, after blank lines that keep its line numbers true in a traceback."""
    text = page.read_text("utf-8")
    for block in re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        yield "\n" * text.count("\n", 0, block.start(1)) + block[1]


def shell_lines(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", "")
    return [words for line in text.splitlines() if (words := shlex.split(line, comments=True))]


def shrunk(words):
    """The arguments of a `rainbow` command, with wildcards expanded and a small budget."""
    command, *given = words[words.index("rainbow") + 1 :]
    if "--resume" in given:
        return [command, *given, "--steps", "512"]
    if "--minutes" in given:
        del given[given.index("--minutes") : given.index("--minutes") + 2]
    if "--seeds" in given:
        given += ["--seeds", "2"]
    expanded = [name for word in given for name in (_matches(word) if "*" in word else [word])]
    return [command, *expanded, *_SMALL.get(command, "").split()]


def _matches(pattern):
    found = sorted(map(str, Path().glob(pattern)))
    assert found, pattern
    return found
