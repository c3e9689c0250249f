"""The tutorial, with small budgets. tests/packaging runs it as written."""

import runpy
import sys
from pathlib import Path

from helpers.cli import rainbow
from helpers.docs import shrunk
from helpers.tutorial import COMMANDS, results_in, save_files


def test_the_tutorial_ends_in_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # loading `first:policy` adds the folder
    save_files(tmp_path)
    for words in COMMANDS:
        if words[0] == "python":
            script = Path(words[1])
            script.write_text(script.read_text().replace("128, 32, 80", "8, 32, 8"))
            runpy.run_path(str(script), run_name="__main__")
        else:
            ran = rainbow(*shrunk(words))
            assert ran.code == 0, (words, ran.err)
    assert list(results_in(tmp_path)) == ["REINFORCE", "first", "greedy"]
