"""The docs' commands run, in the order that a reader meets them."""

import io
import shutil
import sys

import pytest

from helpers.cli import rainbow
from helpers.docs import DOCS, PAGES, ROOT, blocks, shell_lines, shrunk

pytestmark = pytest.mark.usefixtures("blank_plots")

#: Each reads the runs that the page before it made.
READINGS = [
    ("datasets.md", "networks.md"),
    ("training.md", "tuning.md", "evaluating.md", "benchmark.md"),
    ("watching.md",),
    ("built-in-training.md",),
]
ON_RAY = "scaling.md"  # run by tests/ecosystem


@pytest.mark.parametrize("pages", READINGS, ids="+".join)
def test_commands_run(pages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    shutil.copytree(DOCS, tmp_path / "docs")
    for words in (words for page in pages for words in shell_lines(DOCS / page)):
        typed = words[1].replace("\\n", "\n") if words[0] == "printf" else "q\n"
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        ran = rainbow(*shrunk(words))
        assert ran.code == 0, (words, ran.err)


def test_every_other_command_is_a_make_target():
    covered = {ON_RAY, *(page for pages in READINGS for page in pages)}
    covered |= {"comparing.md", "tutorial.md"}  # each has a test of its own
    makefile = (ROOT / "Makefile").read_text("utf-8")
    for page in PAGES:
        for words in shell_lines(page) if page.name not in covered else []:
            assert words[0] == "make"
            assert f"\n{words[1]}:" in makefile


def test_the_sample_config_trains(tmp_path):
    (sample,) = blocks(DOCS / "training.md", "toml")
    (config := tmp_path / "sample.toml").write_text(sample, "utf-8")
    words = ["rainbow", "train", "bunny-bop", "--config", str(config), "--out", f"{tmp_path}/run"]
    assert rainbow(*shrunk(words)).code == 0
    assert "num_players = 3" in (tmp_path / "run" / "config.toml").read_text("utf-8")
