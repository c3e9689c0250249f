"""Benchmark suite 3: its shares, its tracks' seats, and what the memory track withholds."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from helpers.cli import rainbow
from helpers.envs import BUNNY_V1, CELESTIAL
from rainbow_agents import benchmark, collect, evaluate, mixture
from rainbow_agents.benchmarks.definitions import ALONE, SUITES
from rainbow_agents.benchmarks.suites import seat
from rainbow_agents.loading import pool_entries
from rainbow_envs import InputError, make_batch
from rainbow_envs.core.catalog import find_game

SUITE = SUITES[3]
QUICK = {"suite": 3, "num_players": 2, "workers": 1}


def share_of(game, figure):
    known = SUITE.stored(game, 2)["best_responses"][figure["against"] or ALONE]
    return (figure["mean"] - known["floor"]) / (known["mean"] - known["floor"])


@pytest.fixture(scope="module")
def tables():
    return benchmark(["greedy", "heuristic"], deals=16, aggregate=True, **QUICK)


def test_every_figure_has_a_share_from_the_floor_to_the_best_known(tables):
    assert [table.track for table in tables] == ["self-play", "teamwork", "rivals", "memory"]
    for table in tables:
        for result in (each.to_dict() for each in table.results):
            shares = [share_of(table.game, each) for each in result.get("each", [result])]
            low, high = result["share"]["ci95"]
            assert low < result["share"]["mean"] == pytest.approx(np.mean(shares))
            assert result["share"]["mean"] < high
            if "each" in result:
                assert [each["share"]["mean"] for each in result["each"]] == pytest.approx(shares)
                assert result["lowest_share"]["mean"] == pytest.approx(min(shares))
                assert result["mean"] == pytest.approx(np.mean([e["mean"] for e in result["each"]]))
        mean = np.mean([result.share["mean"] for result in table.results])
        assert table.seeds[0]["share"]["mean"] == pytest.approx(mean)


def test_random_has_a_share_of_0_on_the_whole_suite():
    alone, beside = benchmark("random", game=CELESTIAL, **QUICK)
    assert alone.standard
    assert alone.results[0].share["mean"] == pytest.approx(0, abs=1e-6)
    assert beside.results[0].share["mean"] == pytest.approx(0, abs=0.002)  # its partners' rounding


@pytest.mark.parametrize("game", SUITE.games)
def test_each_pairing_has_a_floor_and_a_search_among_its_references(game):
    for track in SUITE.games[game].tracks:
        for players in [track.players] if track.players else SUITE.players:
            stored = SUITE.stored(game, players)["best_responses"]
            for name in pool_entries(find_game(game), track.against) if track.against else [ALONE]:
                tried = {policy: score["mean"] for policy, score in stored[name]["tried"].items()}
                assert stored[name]["floor"] == tried["random"] < stored[name]["mean"]
                assert stored[name]["mean"] == max(tried.values())
                assert any(word in each for each in tried for word in ("@", "search", "champion"))


def test_teamwork_is_for_two_players():
    tables = benchmark("greedy", game=CELESTIAL, suite=3, deals=2, workers=1)
    places = [(table.track, table.options["num_players"]) for table in tables]
    assert places == [("self-play", 2), ("teamwork", 2), ("self-play", 4)]
    with pytest.warns(UserWarning, match="leaves out a track: teamwork is only for 2 players"):
        benchmark("greedy", game=CELESTIAL, suite=3, num_players=4, deals=2, workers=1)


def test_a_share_is_no_surer_than_its_score_when_the_deals_tie():
    [table] = seat(SUITE, "greedy", BUNNY_V1, 2, 4, False, {})[:1]
    cells = [
        replace(evaluate(BUNNY_V1, "greedy", games=2, num_players=2)[0], against=name)
        for name in ("held-out/scholar", "held-out/sprinter")
    ]
    cells[0].scores[:], cells[1].scores[:] = [0, 1], [1, 0]
    result = table._with_shares(cells)
    assert np.ptp(result.share["ci95"]) >= np.ptp(result.ci95) > 0.5


def test_its_pools_can_be_collected_from_only_if_they_are_not_held_out(tmp_path):
    assert collect(CELESTIAL, "training-pool-3", games=2, out=tmp_path / "a.npz") > 0
    with pytest.raises(InputError, match="use the players of training-pool-3"):
        collect(CELESTIAL, "held-out-3", games=2, out=tmp_path / "b.npz")
    with pytest.raises(InputError, match="no training-pool-3 players, only held-out and training"):
        collect(BUNNY_V1, "training-pool-3", games=2, out=tmp_path / "b.npz")


class Watcher:
    """Notes which memory fields it is ever shown."""

    def __init__(self, **wanted):
        self.wants_observation, self.shown = wanted, []
        self.layout = make_batch(BUNNY_V1, 1, num_players=2, **wanted).encoding.observation

    def __call__(self, observations, masks):
        seen = self.layout.decode(observations)
        self.shown.append(
            {f.name for f in self.layout.fields if f.is_memory and seen[f.name].any()}
        )
        return np.where(masks[:, 2:].any(1), masks[:, 2:].argmax(1) + 2, 0)


@pytest.mark.parametrize("is_mixed", [False, True])
def test_the_memory_track_blanks_the_policys_memory_and_not_its_rivals(is_mixed):
    watcher = Watcher(foresight=2, memory=True)
    policy = mixture({watcher: 1}) if is_mixed else watcher
    rivals, memory = benchmark(policy, game=BUNNY_V1, deals=8, **QUICK)
    before, after = np.split(np.array(watcher.shown), 2)
    assert set().union(*before) == {f.name for f in watcher.layout.fields if f.is_memory}
    assert not any(after)
    # It reads only its mask, so any difference would be the rivals'.
    assert rivals.results[0].scores.tolist() == memory.results[0].scores.tolist()


def test_a_policy_of_views_or_games_is_left_out_of_the_memory_track():
    def viewer(views, masks):
        return masks.argmax(1)

    viewer.wants_views = True
    with pytest.warns(UserWarning, match="leaves out a track: viewer cannot play the memory track"):
        (table,) = benchmark(viewer, game=BUNNY_V1, deals=2, **QUICK)
    assert table.track == "rivals"
    _, memory = benchmark([viewer, "greedy"], game=BUNNY_V1, deals=2, **QUICK)
    assert (memory.entered, len(memory.skipped)) == (["greedy"], 1)


def test_foresight_is_standard_and_another_rule_is_not():
    usual, longer, wild = (
        benchmark("expert", game=BUNNY_V1, deals=4, **QUICK, **options)[0].results[0]
        for options in ({}, {"foresight": 3}, {"wild_cards": True})
    )
    assert (longer.caveats, longer.share["mean"]) == (usual.caveats, usual.share["mean"])
    assert wild.share is None


def test_the_reports_hold_the_shares_and_open_with_a_summary(tmp_path):
    words = "heuristic", "--suite=3", "--players=2", "--deals=4", "--out", tmp_path
    results = json.loads(rainbow("benchmark", *words, "--json").out)["results"]
    rows = csv.DictReader((tmp_path / "results.csv").read_text("utf-8").splitlines())
    shares = [each["share"]["mean"] for each in results]
    assert [float(row["share"]) for row in rows if row["deals"]] == shares
    summary = (tmp_path / "report.html").read_text("utf-8").partition("<h2")[0]
    assert all(f"(share {share:z.0%})" in summary for share in shares)
    assert summary.count('href="#track-') == len(results) == 4


@pytest.mark.parametrize("suite", [1, 2])
def test_the_older_suites_point_to_it(suite, tmp_path):
    words = CELESTIAL, "greedy", f"--suite={suite}", "--players=3", "--deals=2", "--out", tmp_path
    assert "--suite 3" in rainbow("benchmark", *words).out
    assert "--suite 3" in (tmp_path / "report.html").read_text("utf-8")


def test_methods_are_compared_on_the_tracks_that_each_can_play(tmp_path):
    words = BUNNY_V1, "script=greedy", "search=expert@0.05", "--suite=3", "--players=2", "--deals=2"
    ran = rainbow("compare", *words, "--json", "--workers=1", "--out", tmp_path)
    assert "leaves out a track" in ran.err
    results = json.loads(ran.out)["results"]
    assert [(each["track"], each["policy"]) for each in results if each["share"]] == [
        ("rivals", "script"),
        ("rivals", "search"),
        ("memory", "script"),
    ]
