"""The examples that learn, with small budgets."""

import runpy
import sys
from pathlib import Path

import pytest

from helpers.docs import DOCS
from helpers.envs import BUNNY_V1, CELESTIAL
from rainbow_agents import benchmark, collect, evaluate


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    def run(name, arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments.split()])
        runpy.run_path(str(DOCS / "examples" / "methods" / name), run_name="__main__")

    monkeypatch.chdir(tmp_path)
    return run


def test_a_clone_from_a_few_games_plays_far_better_than_chance(run_example, capsys):
    collect(CELESTIAL, "greedy", games=500, out="greedy.npz", max_cycles=10)
    run_example("behavior_cloning.py", "greedy.npz --epochs 2 --games 100")
    *_, clone, teacher = (line.split() for line in capsys.readouterr().out.splitlines())
    assert (clone[0], teacher[0]) == ("clone:", "greedy:")
    assert float(clone[1]) > float(teacher[1]) - 0.5


def test_the_single_file_ppo_learns_and_its_file_plays_both_tables(run_example, tmp_path):
    run_example("ppo.py", f"{CELESTIAL} --steps 6e4 --games 32 --width 32 --minibatch 256")
    for players in 2, 4:
        options = {"num_players": players, "magic_powers": "inert", "games": 300}
        trained, random = evaluate(CELESTIAL, ["ppo.onnx", "random"], **options)
        assert trained.ci95[0] > random.ci95[1]
    assert (tmp_path / "ppo.csv").read_text().startswith("steps,score\n")


@pytest.mark.parametrize(("track", "game"), [("self-play", CELESTIAL), ("memory", BUNNY_V1)])
def test_the_stock_baseline_writes_a_policy_for_its_track(run_example, track, game):
    run_example("stock_ppo.py", f"{track} stock --steps 1 --seed 4")
    with pytest.warns(UserWarning, match="leaves out .* with 2 players"):
        tables = benchmark("stock", game=game, suite=3, deals=2)
    assert tables[-1].track == track
    assert Path(tables[-1].results[0].policy) == Path("stock/seed-4.safetensors")


def test_the_single_file_ppo_plays_a_race(run_example):
    run_example(
        "ppo.py", f"{BUNNY_V1} --steps 3000 --games 4 --width 8 --players 2 5 --out a/b.onnx"
    )
    (result,) = evaluate(BUNNY_V1, "a/b.onnx", num_players=3, games=3)
    assert not Path("a/b.csv").exists()
    assert result.games == 3
