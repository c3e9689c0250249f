"""The recipes, with tiny budgets."""

import ast
import runpy
import sys

import pytest

from helpers.docs import DOCS

pytestmark = pytest.mark.usefixtures("blank_plots")

TINY = """
threads = 1
num_envs = 8
n_steps = 8
batch_size = 64
evaluations = 1
evaluation_games = 2
"""
PRINTED = {
    "attention.py": ["shared", "attention"],
    "fictitious_co_play.py": ["self-play", "co-play"],
    "mappo.py": ["ppo", "mappo"],
    "psro.py": ["round 1", "round 2", "round 3", "round 4", "weights"],
    "reward_shaping.py": ["wins alone", "bonuses", "shaping"],
}


@pytest.mark.parametrize(
    "script", sorted(DOCS.glob("examples/recipes/*.py")), ids=lambda path: path.name
)
def test_a_recipe_is_short_and_public_and_runs(script, tmp_path, monkeypatch, capsys):
    source = script.read_text("utf-8")
    assert source.count("\n") <= 60
    imported = {node.module for node in ast.parse(source).body if isinstance(node, ast.ImportFrom)}
    assert not [name for name in imported if name.startswith("rainbow") and "." in name]

    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.toml").write_text(TINY, "utf-8")
    flags = ["--steps=192", "--games=8", "--config=tiny.toml"]
    monkeypatch.setattr(sys, "argv", [script.name, "runs", *flags])
    runpy.run_path(str(script), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert [line.partition(":")[0] for line in lines] == PRINTED[script.name]
