"""The tutorial's notebook, with small budgets. tests/packaging runs the tutorial as written."""

import runpy
import shlex
import sys
from pathlib import Path

import nbformat
import pytest

from helpers.cli import rainbow
from helpers.docs import DOCS, shrunk
from helpers.tutorial import COMMANDS, NOTEBOOK, PAGE, results_in


def test_the_notebook_is_the_page():
    notebook_of = runpy.run_path(str(DOCS / "make_notebook.py"))["notebook_of"]
    stored = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(stored)
    assert stored.cells == notebook_of(PAGE.read_text("utf-8")).cells, (
        "run python docs/make_notebook.py"
    )


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # loading `first:policy` adds the folder
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    yield tmp_path
    sys.modules.pop("mine", None)  # other tests have a `mine.py` of their own


def test_the_notebook_ends_in_a_report(empty_folder):
    cells, commands = nbformat.read(NOTEBOOK, as_version=4).cells, []
    for source in (cell.source for cell in cells if cell.cell_type == "code"):
        if source.startswith("%%writefile "):
            name, _, code = source.removeprefix("%%writefile ").partition("\n")
            Path(name).write_text(code.replace("128, 32, 80", "8, 32, 8"), "utf-8")
        elif not source.startswith("%env "):
            commands.append(shlex.split(source.removeprefix("!").replace("\\\n", "")))
    assert commands == COMMANDS

    for words in commands:
        if words[0] == "python":
            runpy.run_path(words[1], run_name="__main__")
        else:
            ran = rainbow(*shrunk(words))
            assert ran.code == 0, (words, ran.err)
    assert list(results_in(empty_folder)) == ["PPO", "REINFORCE", "first", "greedy"]
