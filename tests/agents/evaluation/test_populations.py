"""Patterns, folders of runs and mixtures, wherever a policy or a pool is taken."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from helpers.cli import rainbow, refusal
from helpers.envs import BUNNY_V1, CELESTIAL
from helpers.paths import FIXTURES
from rainbow_agents import benchmark, cross_play, evaluate, mixture

SMALL = {"num_players": 2, "cards_per_color": 1, "max_cycles": 30, "workers": 1}
FLAGS = "--players=2", "--option=cards_per_color=1", "--option=max_cycles=30", "--workers=1"
RUNS = [str(Path("runs", name)) for name in ("seed-2", "seed-10")]
MIXED = "{greedy=3,random=1}"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for run, stored in zip(RUNS, ("mlp", "shared"), strict=True):
        shutil.copytree(FIXTURES / "0.2.0/runs" / stored, run)


def names(results):
    return [result.policy for result in results]


@pytest.mark.parametrize("given", ["runs", "runs/seed-*", Path("runs"), {"mine": "runs/*"}])
def test_a_pattern_or_a_folder_stands_for_each_run(given):
    assert names(evaluate(BUNNY_V1, given, games=2, **SMALL)) == RUNS
    assert names(row[0] for row in cross_play(BUNNY_V1, given, games=2, **SMALL)) == RUNS
    [table] = benchmark(given, game=BUNNY_V1, deals=1, aggregate=True, **SMALL)
    assert (table.entered, table.seeds[0]["policy"]) == (RUNS, "mean of 2 runs")


def test_in_the_other_seats_a_pattern_is_the_pool_of_its_runs():
    [listed], [matched] = (
        evaluate(BUNNY_V1, "random", against=each, games=60, **SMALL) for each in (RUNS, "runs/*")
    )
    assert matched.against == "runs/*"
    assert np.array_equal(listed.undecided, matched.undecided)
    assert np.array_equal(listed.scores, matched.scores)


def test_a_matched_run_is_not_taken_for_the_built_in_of_its_name():
    Path(RUNS[0]).rename("greedy")
    [matched], [named] = (
        evaluate(BUNNY_V1, each, games=20, **SMALL) for each in ("gree*", "./greedy")
    )
    assert np.array_equal(matched.scores, named.scores)


def test_a_folder_cannot_stand_in_for_a_held_out_player():
    Path("held-out/miser").mkdir(parents=True)
    assert "held-out/miser" in names(evaluate(BUNNY_V1, "held-out", games=1, **SMALL))


def test_each_run_of_a_pattern_plays_the_tables_that_it_fits():
    shutil.copytree(FIXTURES / "v2/run", "runs/older")
    with pytest.warns(UserWarning, match="was trained with"):
        tables = benchmark("runs/*", num_players=2, deals=1, workers=1)
    assert [table.entered for table in tables] == [[str(Path("runs/older"))], RUNS]


WEIGHTS = {"greedy": 3, "random": 1}


def test_a_mixture_is_one_policy_however_it_is_written():
    forms = MIXED, WEIGHTS, [WEIGHTS], mixture(WEIGHTS)
    results = [evaluate(BUNNY_V1, each, games=200, **SMALL)[0] for each in forms]
    assert {(result.policy, result.mean) for result in results} == {(MIXED, results[0].mean)}
    greedy, random = evaluate(BUNNY_V1, list(WEIGHTS), games=200, **SMALL)
    assert random.mean < results[0].mean < greedy.mean
    tables = benchmark(mixture(WEIGHTS), num_players=3, deals=1, workers=1)
    assert [table.entered for table in tables] == [[MIXED], [MIXED]]


def test_the_deal_draws_each_other_seat_by_weight_for_a_whole_game():
    def spy(name):
        def policy(games, masks):
            for game in games:
                assert seats.setdefault((game.seed, game.player), name) == name
            return masks.argmax(axis=1)

        policy.cheats, policy.__name__ = True, name
        return policy

    drawn = []
    for policy in ("greedy", "random"):
        drawn.append(seats := {})
        against, settings = {spy("often"): 4, spy("seldom"): 1}, {"max_cycles": 2, "workers": 1}
        evaluate(CELESTIAL, policy, against=against, games=100, rotate=False, **settings)
    assert drawn[0] == drawn[1]
    assert Counter(seats.values())["often"] == pytest.approx(0.8 * 300, abs=21)  # 3 sigma


def test_the_command_takes_them_all():
    words = BUNNY_V1, "runs/*", MIXED, "--against={runs=2,random=1}", "--games=4", *FLAGS
    ran = rainbow("evaluate", *words, "--aggregate", "--replays=games", "--json")
    results = json.loads(ran.out)["results"]
    assert [each["policy"] for each in results] == [*RUNS, MIXED, "interquartile mean of 3 runs"]
    assert {each["against"] for each in results} == {"{runs=2,random=1}"}
    assert len(list(Path("games").iterdir())) == 6


@pytest.mark.parametrize("command", ["evaluate", "benchmark", "compare"])
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["none/*"], "matches no run"),
        (["{greedy=-1}"], "the weight of greedy"),
        (["{gredy=1}"], "did you mean 'greedy'"),
        (["runs/*", RUNS[0]], "named twice"),
        (["greedy", "Greedy"], "named twice"),
    ],
)
def test_a_mistake_gets_one_line(command, words, cause):
    words = [f"a={each}" for each in words] if command == "compare" else [*words, "random"]
    seeds = [] if command == "compare" else ["--aggregate"]
    assert cause in refusal(command, BUNNY_V1, *words, *seeds, *FLAGS)
    assert [path.name for path in Path().iterdir()] == ["runs"]
