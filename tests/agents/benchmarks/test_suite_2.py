"""Benchmark suite 2, and the pools and seeds of `evaluate`."""

import csv
import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from helpers.cli import rainbow, refusal
from helpers.envs import BUNNY_V1, CELESTIAL
from rainbow_agents import benchmark, evaluate
from rainbow_agents.benchmarks.definitions import SUITES, Suite, SuiteGame, Track
from rainbow_agents.loading import pool_entries
from rainbow_agents.networks.weights import SHIPPED
from rainbow_agents.policies.held_out import HELD_OUT
from rainbow_agents.reports.files import write_report
from rainbow_envs import InputError
from rainbow_envs.core.catalog import find_game

QUICK = {"suite": 2, "num_players": 2, "workers": 1}


@pytest.fixture(scope="module")
def tables():
    return {table.track: table for table in benchmark(["greedy", "heuristic"], deals=40, **QUICK)}


def test_the_ad_hoc_track_sums_up_its_partners(tables):
    known = SUITES[2].stored(CELESTIAL, 2)["best_responses"]
    assert tables["ad-hoc"].options["magic_powers"] == "inert"
    for result in tables["ad-hoc"].results:
        means = {each["against"]: each["mean"] for each in result.each}
        shares = {name: mean / known[name]["mean"] for name, mean in means.items()}
        assert list(means) == list(pool_entries(find_game(CELESTIAL), HELD_OUT))
        assert [each["share"]["mean"] for each in result.each] == list(shares.values())
        assert result.mean == pytest.approx(stats.trim_mean(list(means.values()), 0.25))
        assert result.share["mean"] == pytest.approx(stats.trim_mean(list(shares.values()), 0.25))
        for lowest, values in ((result.lowest, means), (result.lowest_share, shares)):
            assert lowest["mean"] == values[lowest["against"]] == min(values.values())
        assert sum(result.histogram) == result.games == 20 * len(means)


def test_the_rivals_track_takes_the_mean_and_the_worst(tables):
    better, worse = tables["rivals"].results
    rates = [each["mean"] for each in better.each]
    assert (better.mean, better.lowest["mean"]) == pytest.approx((np.mean(rates), min(rates)))
    assert better.differences[0]["mean"] == pytest.approx(better.mean - worse.mean)
    assert better.share is None


def test_suite_2_never_changes(tables):
    """Sums of scores beside the scripted players, whose play no rounding can move."""
    totals = {}
    for game, track in ((CELESTIAL, "ad-hoc"), (BUNNY_V1, "rivals")):
        entries = pool_entries(find_game(game), HELD_OUT)
        [greedy] = [result for result in tables[track].results if result.policy == "greedy"]
        scripted = [each for each in greedy.each if not isinstance(entries[each["against"]], str)]
        totals[track] = [round(each["mean"] * each["games"]) for each in scripted]
    assert totals == {
        "ad-hoc": [46, 46, 45, 44, 42, 42, 45, 46, 46],
        "rivals": [8, 12, 5, 8, 14, 7],
    }


@pytest.mark.parametrize("players", SUITES[2].players)
@pytest.mark.parametrize(("game", "fewest"), [(CELESTIAL, 8), (BUNNY_V1, 6)])
def test_the_references_cover_every_held_out_player(game, fewest, players):
    spec, stored = find_game(game), SUITES[2].stored(game, players)
    assert stored["cross_play"]["policies"] == list(names := pool_entries(spec, HELD_OUT))
    assert len(names) >= fewest
    assert set(stored.get("best_responses", {})) == set(names if spec.cooperative else ())


def test_other_rules_are_not_standard_and_have_no_shares(monkeypatch):
    monkeypatch.setitem(SUITES, 2, replace(SUITES[2], deals=2))
    usual, other = (
        benchmark("greedy", game=CELESTIAL, deals=2, **QUICK, **options)[1]
        for options in ({}, {"magic_powers": "house"})
    )
    assert (usual.standard, other.standard) == (True, False)
    assert usual.results[0].share
    assert other.results[0].share is other.cross_play is None


def test_a_suite_is_only_data(monkeypatch, tmp_path):
    tracks = Track("crowd", "training-pool", deals=0.5), Track("duel", "random", rotate=True)
    suite = Suite(3, {BUNNY_V1: SuiteGame(tracks, {"cards_per_color": 1})}, (3,), deals=4)
    monkeypatch.setitem(SUITES, 3, suite)
    words = "greedy", "heuristic", "--suite=3", "--deals=4", "--aggregate", "--out", tmp_path
    results = json.loads(rainbow("benchmark", *words, "--json").out)["results"]
    members = len(pool_entries(find_game(BUNNY_V1), "training-pool"))
    assert [(each["track"], each["games"]) for each in results] == [
        (track, runs * games)
        for track, games in (("crowd", 2 * members), ("duel", 12))
        for runs in (1, 1, 2)
    ]
    assert {(each["suite"], each["players"], each["standard"]) for each in results} == {
        (3, 3, True)
    }
    assert "Suite 3" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("game", [CELESTIAL, "bunny_bop_v0"])
def test_suite_1_sums_up_the_seeds_and_not_the_ladder(game):
    seeds = ["greedy", "heuristic"]
    (table,) = benchmark(seeds, game=game, num_players=3, deals=6, aggregate=True, workers=1)
    means = [result.mean for result in table.results if result.policy in seeds]
    assert len(table.results) > len(means)
    assert table.seeds[0]["mean"] == pytest.approx(np.mean(means))


def test_json_is_all_that_is_printed_and_seeds_get_their_gap(tmp_path):
    words = "celestial-rainbows", "greedy", "heuristic", "training-pool/tidier", "--suite=2"
    words += "--aggregate", "--players=2", "--deals=12", "--workers=1", "--out", tmp_path
    results = json.loads(rainbow("benchmark", *words, "--json").out)["results"]
    assert {(each["game"], each["players"]) for each in results} == {(CELESTIAL, 2)}
    assert all(each["ci95"][0] < each["mean"] < each["ci95"][1] for each in results)
    means = {(each["track"], each["policy"]): each["mean"] for each in results}
    alone, mixed, gap = (
        means["self-play", f"{name} of 3 runs"] for name in ("self-play", "cross-play", "gap")
    )
    stored = json.loads((tmp_path / "results.json").read_bytes())
    matrix = np.array(stored["tables"][0]["cross_play"]["means"])
    assert stored["suite"] == 2
    assert alone == pytest.approx(np.mean([means["self-play", name] for name in words[1:4]]))
    assert (mixed, gap) == pytest.approx((matrix[~np.eye(3, dtype=bool)].mean(), alone - mixed))
    assert means["ad-hoc", "mean of 3 runs"] == pytest.approx(
        np.mean([means["ad-hoc", name] for name in words[1:4]])
    )
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text("utf-8").splitlines()))
    assert sum(bool(row["share"]) for row in rows if row["against"] == "held-out/passer") == 3
    assert rainbow("benchmark", *words, "--overwrite").out.count("worst share") == 2


@pytest.mark.parametrize("game", [CELESTIAL, BUNNY_V1])
def test_a_method_has_every_figure_that_its_seeds_have(game):
    settings = {"game": game, "num_players": 2, "deals": 12, "workers": 1}
    table = benchmark(["random", "greedy", "heuristic"], suite=2, aggregate=True, **settings)[-1]
    (method,), runs = table.seeds, table.results
    by_stranger = np.mean([[each["mean"] for each in run.each] for run in runs], axis=0)
    worst = method["lowest"]
    assert worst["mean"] == pytest.approx(by_stranger.min())
    assert worst["against"] == runs[0].each[by_stranger.argmin()]["against"]
    assert worst["ci95"][0] <= worst["mean"] < worst["ci95"][1]
    if game == CELESTIAL:
        shares = np.mean([[each["share"]["mean"] for each in run.each] for run in runs], axis=0)
        assert method["lowest_share"]["mean"] == pytest.approx(shares.min())
        assert method["share"]["mean"] == pytest.approx(np.mean([r.share["mean"] for r in runs]))


@pytest.mark.parametrize("command", ["evaluate", "benchmark --suite=2"])
def test_a_run_is_not_counted_as_two_seeds(command, tmp_path):
    file = shutil.copy(SHIPPED / f"{CELESTIAL}-expert.safetensors", tmp_path / "policy.safetensors")
    assert "named twice" in refusal(*command.split(), CELESTIAL, tmp_path, file, "--aggregate")


def test_the_csvs_hold_the_worst_with_its_ties_and_the_leads(tmp_path):
    tables = benchmark(["random", "greedy"], game=BUNNY_V1, deals=8, **QUICK)
    write_report(tables, tmp_path)
    rows, leads = (
        list(csv.DictReader((tmp_path / name).read_text("utf-8").splitlines()))
        for name in ("results.csv", "leads.csv")
    )
    greedy, random = tables[0].results
    tied = [each["against"] for each in random.each if each["mean"] == 0]
    [row] = [row for row in rows if row["lowest"] and row["policy"] == "random"]
    assert random.lowest["tied"] == row["lowest_tied"].split() == tied
    assert (float(row["lowest_low"]), float(row["lowest_high"])) == random.lowest["ci95"]
    assert f"({len(tied)} tie)" in (tmp_path / "report.html").read_text("utf-8")
    assert [(each["policy"], each["other"], float(each["low"])) for each in leads] == [
        (one.policy, other.policy, one.differences[0]["ci95"][0])
        for one, other in ((greedy, random), (random, greedy))
    ]


def test_a_size_that_no_policy_fits_is_left_out_with_a_warning():
    def small(observations, masks):
        return masks.argmax(axis=1)

    small.wants_observation = {"pad_to": 2}
    with pytest.warns(UserWarning, match="leaves out .* with 4 players: cannot use small"):
        (table,) = benchmark(small, game=BUNNY_V1, suite=2, deals=2, workers=1)
    assert table.options["num_players"] == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("greedy --suite=4", "suite must be a whole number from 1 to 3"),
        ("bunny-bop greedy --suite=2", "plays celestial-rainbows and bunny-bop-v1"),
        ("greedy --suite=2 --aggregate", "two or more"),
        ("bunny-bop greedy --option=suite=2", "no key 'suite'"),
        ("bunny-bop greedy --option=deals=4", "no key 'deals'"),
        ("bunny-bop greedy --workers=0", "workers must be"),
        ("teamate", "In Celestial Rainbows: 'teamate' is not a built-in policy"),
        ("teamate", "did you mean 'teammate'?"),
    ],
)
def test_a_mistake_is_refused(words, cause, tmp_path):
    assert cause in refusal("benchmark", *words.split(), "--out", tmp_path)


class Spy:
    cheats = True

    def __init__(self, seats):
        self.seats = seats

    def __call__(self, games, masks):
        self.seats |= {(game.seed, game.player): self for game in games}
        return masks.argmax(axis=1)


def test_each_deal_draws_the_other_seats_from_a_pool_alike_for_every_policy():
    drawn = []
    for policy in ("greedy", "heuristic"):
        spies = [Spy(seats := {}), Spy(seats)]
        settings = {"games": 40, "rotate": False, "max_cycles": 1, "workers": 1}
        [result] = evaluate(CELESTIAL, policy, against=spies, **settings)
        drawn.append({place: spies.index(spy) for place, spy in seats.items()})
    assert drawn[0] == drawn[1]
    assert sum(counts := Counter(drawn[0].values()).values()) == 3 * 40
    assert min(counts) > 40
    assert result.against == "Spy (cheating), Spy (cheating) #2"
    assert result.cheating
    with pytest.raises(InputError, match="is empty"):
        evaluate(CELESTIAL, "greedy", against=[])


def test_a_pool_plays_alike_in_workers_and_on_the_command_line():
    [here] = evaluate(CELESTIAL, "greedy", against="training-pool", games=504, num_players=2)
    words = CELESTIAL, "greedy", "--against=training-pool", "--games=504", "--players=2", "--json"
    [there] = json.loads(rainbow("evaluate", *words, "--workers=2").out)["results"]
    assert (there["against"], there["histogram"]) == ("training-pool", here.histogram)


def test_cross_play_sums_up_seeds():
    words = CELESTIAL, "greedy", "heuristic", "--cross-play", "--aggregate", "--games=16", "--json"
    *cells, alone, mixed, gap = json.loads(rainbow("evaluate", *words).out)["results"]
    assert alone["mean"] == pytest.approx((cells[0]["mean"] + cells[3]["mean"]) / 2)
    assert mixed["mean"] == pytest.approx((cells[1]["mean"] + cells[2]["mean"]) / 2)
    assert (mixed["ci95"], gap["ci95"]) == ([0, 7], [-7, 7])  # one pair says nothing of the method
