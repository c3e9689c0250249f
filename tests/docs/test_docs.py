"""The docs' code runs, and their generated tables are current."""

import re
import runpy

import pytest

from helpers.docs import DOCS, PAGES, ROOT, blocks
from helpers.envs import run_python
from rainbow_envs import Replay
from rainbow_envs.core.catalog import GAME_IDS, find_game

EXAMPLE_OUTPUTS = {
    "aec_loop.py": r"rainbows: \d",
    "custom_policy.py": r"mean rainbows: [23]\.",
    "maskable_ppo.py": r"action: [01]",
    "monte_carlo.py": r"best of \d\d moves",
    "parallel_loop.py": r"rewards: \{'player_0'",
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(blocks(page, "python"))], ids=lambda page: page.name
)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(compile(code, str(page), "exec"), namespace)


@pytest.mark.parametrize(
    "name", sorted({path.name for path in DOCS.glob("examples/*.py")} - {"house_rule.py"})
)
def test_examples_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(DOCS / "examples" / name), run_name="__main__")
    assert re.search(EXAMPLE_OUTPUTS.get(name, "."), capsys.readouterr().out)


def test_the_house_rule_example_runs_in_a_fresh_process():
    assert run_python(DOCS / "examples" / "house_rule.py").stdout == "next color: yellow\n"


def test_the_sample_replay_loads(tmp_path):
    sample = next(
        block for block in blocks(DOCS / "formats.md", "json") if "rainbow-replay" in block
    )
    (tmp_path / "sample.jsonl").write_text(sample, "utf-8")
    assert Replay.load(tmp_path / "sample.jsonl").final().winner == 0


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_each_games_page_has_current_tables(game_id):
    tables, spec = runpy.run_path(str(DOCS / "make_tables.py")), find_game(game_id)
    page = tables["page_of"](spec).read_text("utf-8")
    assert page == tables["with_fresh_tables"](page, spec), "run python docs/make_tables.py"


def test_the_readme_trains_and_benchmarks(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (code,) = blocks(ROOT / "README.md", "py")
    code = code.replace("minutes=3", "steps=256, num_envs=8, evaluations=1, evaluation_games=4")
    exec(code.replace("suite=3", "suite=3, deals=2"), {})
    printed = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in printed] == ["self-play", "teamwork"]
