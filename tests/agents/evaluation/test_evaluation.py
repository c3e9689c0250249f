import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from helpers.cli import rainbow, refusal
from rainbow_agents import PolicyFailedError, aggregate, benchmark, cross_play, evaluate
from rainbow_agents.benchmarks.definitions import SUITES
from rainbow_agents.reports import files as report
from rainbow_agents.reports import tables as summaries
from rainbow_agents.reports.terminal import print_tables
from rainbow_envs import InputError, Replay
from rainbow_envs.core.catalog import find_game
from rainbow_envs.jit import cache, compiling

NASTY = "<b>=1+1"


def first_legal(observations, masks):
    return masks.argmax(axis=1)


def test_policies_meet_the_same_deals_and_another_seed_gives_others():
    one, two = evaluate("celestial-rainbows", ["greedy", "Greedy"], games=100)
    (other,) = evaluate("celestial-rainbows", "greedy", games=100, seed=1)
    assert np.array_equal(one.scores, two.scores)
    assert not np.array_equal(one.scores, other.scores)
    assert one.differences[0]["mean"] == 0
    assert one.histogram == np.bincount(one.scores, minlength=8).tolist()


def test_each_deal_is_played_from_every_seat():
    (result,) = evaluate("bunny-bop", "greedy", games=402)
    assert (result.games, result.deals, result.against) == (402, 101, "greedy")
    assert result.scores[:400].reshape(100, 4).sum(axis=1).tolist() == [1] * 100


def test_without_rotation_each_game_is_a_new_deal():
    (once,) = evaluate("bunny-bop", "greedy", games=100, rotate=False)
    (rotated,) = evaluate("bunny-bop", "greedy", games=400)
    assert once.deals == 100
    assert once.scores.tolist() == [rotated.scores[4 * deal + deal % 4] for deal in range(100)]


def test_truncations_and_draws_are_counted_and_kept():
    (cut,) = evaluate("bunny-bop", "greedy", games=40, max_cycles=5)
    assert (cut.truncations, cut.draws, cut.histogram) == (40, 0, [40, 0])
    (wild,) = evaluate(
        "bunny-bop", "heuristic", against="heuristic", games=1000, num_players=2, wild_cards=True
    )
    assert 150 < wild.draws < 350
    assert wild.mean == (1000 - wild.draws) / 2000


def test_any_number_of_workers_gives_the_same_games():
    alone, shared = (
        evaluate("bunny-bop", "random", against="random", games=2000, cards_per_color=1, workers=n)[
            0
        ]
        for n in (1, 2)
    )
    assert np.array_equal(alone.scores, shared.scores)
    assert 0 < alone.mean < 1


def test_a_policy_is_given_only_its_own_seat():
    class Watcher:
        wants_views = True

        def __call__(self, views, masks):
            for view in views:
                assert view.seat == view.player
                hidden = [hand for seat, hand in enumerate(view.hands) if seat != view.seat]
                assert all(sorted(filter(None, hand.down)) == sorted(hand.known) for hand in hidden)
            return masks.argmax(axis=1)

    assert (
        evaluate("celestial-rainbows", Watcher(), against="random", games=4)[0].policy == "Watcher"
    )


def test_a_search_is_given_resampled_games():
    class Searcher:
        wants_games = True

        def __call__(self, seated, masks):
            for game, seat in seated:
                assert game.to_dict() == game.resample(seat, 0).to_dict()
            return masks.argmax(axis=1)

    assert evaluate("celestial-rainbows", Searcher(), games=1)[0].games == 1


def test_a_crash_is_reported_with_the_deal_and_a_replay_that_repeats_it():
    def fussy(observations, masks):
        if (observations[:, 0] == 2).any():  # two face-down cards of the next color
            raise ZeroDivisionError("too good")
        return masks.argmax(axis=1)

    with pytest.raises(
        PolicyFailedError, match=r"fussy, deal \d+ \(seed \d+\).*too good"
    ) as caught:
        evaluate("celestial-rainbows", fussy, games=200)
    game = caught.value.replay.final()
    assert game.observe(game.player)["observation"][0] == 2


def test_cross_play_seats_each_policy_with_each():
    matrix = cross_play("celestial-rainbows", ["random", "heuristic"], games=400)
    means = [cell.mean for row in matrix for cell in row]
    assert means[0] < means[2] < means[1] < means[3]
    assert (matrix[0][1].policy, matrix[0][1].against) == ("random", "heuristic")


def test_a_round_robin_rates_the_ladder_in_order():
    matrix = cross_play(
        "bunny-bop", ["random", "greedy", "heuristic"], games=400, cards_per_color=2
    )
    ratings = [row[0].rating["mean"] for row in matrix]
    assert ratings == sorted(ratings)
    assert sum(ratings) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("function", [evaluate, cross_play, benchmark])
def test_workers_beside_a_runner_are_refused(function):
    arguments = ["greedy"] if function is benchmark else ["bunny-bop", "greedy"]
    with pytest.raises(InputError, match="leave out workers"):
        function(*arguments, workers=2, runner=iter)


def test_time_a_move_leaves_out_compiling(monkeypatch):
    def slowly(function, title, *more):
        now[0] += 1000
        return (lambda: None) if title == "nothing" else load(function, title, *more)

    def fresh(observations, masks):
        do_nothing()
        now[0] += len(masks)
        return masks.argmax(axis=1)

    now = [0]
    load, do_nothing = cache.load_or_compile, compiling.kernel("nothing")(lambda: None)
    monkeypatch.setattr(cache, "load_or_compile", slowly)
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    [result] = evaluate("bunny-bop", fresh, games=4, max_cycles=3, workers=1)
    assert now[0] > 1000
    assert result.seconds_per_move == pytest.approx(1)


def test_seeds_aggregate_to_their_interquartile_mean():
    results = evaluate("celestial-rainbows", ["random", "greedy", "greedy", "heuristic"], games=100)
    assert aggregate(results).mean == pytest.approx(results[1].mean)
    with pytest.raises(InputError, match="two or more"):
        aggregate(results[:1])


def test_names_stay_text_in_every_report(tmp_path, capsys):
    names = {NASTY: first_legal, "=1+1": first_legal, "[red]x\x1b[2J": first_legal}
    measured = benchmark(names, game="celestial-rainbows", num_players=3, deals=10)
    report.write_report(measured, tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;b&gt;=1+1" in page
    assert NASTY not in page
    assert "http" not in page
    with (tmp_path / "results.csv").open(newline="", encoding="utf-8") as file:
        assert {NASTY, "'=1+1", "greedy"} < {row["policy"] for row in csv.DictReader(file)}
    print_tables(summaries.summary_tables(find_game("celestial-rainbows"), 3, measured[0].results))
    shown = capsys.readouterr().out
    assert NASTY in shown
    assert "[red]x?[2J" in shown


def test_the_suites_deals_never_change(monkeypatch):
    monkeypatch.setitem(SUITES, 1, replace(SUITES[1], has_ladder=False))
    (table,) = benchmark("greedy", game="celestial-rainbows", num_players=4)
    greedy = next(result for result in table.results if result.policy == "greedy")
    assert table.standard
    assert greedy.histogram == [1, 57, 2324, 1530, 88, 0, 0, 0]


def test_the_benchmark_command_plays_the_tables_that_fit(tmp_path):
    from rainbow_agents.networks.weights import SHIPPED

    weights = SHIPPED / "bunny_bop_v0-ppo-2p.safetensors"
    assert rainbow("benchmark", weights, "--deals", 20, "--out", tmp_path).code == 0
    (table,) = json.loads((tmp_path / "results.json").read_text("utf-8"))["tables"]
    assert (table["game"], table["options"]["num_players"], table["standard"]) == (
        "bunny_bop_v0",
        2,
        False,
    )
    assert {r["policy"] for r in table["results"]} == {
        str(weights),
        "random",
        "greedy",
        "heuristic",
        "ppo",
    }
    assert "already holds a report" in refusal("benchmark", weights, "--out", tmp_path)


def test_json_is_all_that_the_command_prints(tmp_path):
    arguments = "Bunny_Bop", "HEURISTIC", "random", "--games", 40, "--players", 2, "--json"
    ran = rainbow("evaluate", *arguments, "--option", "speeds=1,2", "--replays", tmp_path)
    printed = json.loads(ran.out)
    assert list(printed) == ["format", "version", "release", "results"]
    for result in printed["results"]:
        assert result["games"] == 40
        assert result["ci95"][0] <= result["mean"] <= result["ci95"][1]
    best, worst = (Replay.load(tmp_path / f"1-{kind}.jsonl") for kind in ("best", "worst"))
    assert best.notes["players"][best.final().winner] == "HEURISTIC"
    assert worst.notes["players"][worst.final().winner] == "greedy"
    assert best.start.options.speeds == (1, 2)


def test_an_illegal_move_from_a_users_module_names_the_rule_and_saves_a_replay(
    tmp_path, monkeypatch
):
    (tmp_path / "my_bot.py").write_text("def starter(seen, masks):\n    return [2] * len(masks)\n")
    monkeypatch.chdir(tmp_path)
    message = refusal("evaluate", "bunny-bop", "my_bot:starter", "--replays", "out")
    assert "deal 0" in message
    assert "your pile is empty" in message
    assert Replay.load(tmp_path / "out" / "failure.jsonl").moves == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bunny-hop", "greedy"], "did you mean 'bunny-bop'"),
        (["bunny-bop", "greedy", "--players", 9], "num_players must be a whole number from 2 to 8"),
        (["bunny-bop", "greedy", "--games", 0], "games must be"),
        (["bunny-bop", "greedy", "--seed", -1], "seed must be"),
        (["bunny-bop", "greedy", "--workers", 0], "workers must be"),
        (["bunny-bop", "greedy", "--option", "wilds"], "KEY=VALUE"),
        (["bunny-bop", "greedy", "--option", "wild_card=true"], "did you mean 'wild_cards'"),
        (["bunny-bop", "greedy", "--option", "games=3"], "no key 'games'"),
        (["bunny-bop", "greedy", "--round-robin", "--against", "random"], "drop --against"),
        (["bunny-bop", "."], "has no policy.safetensors"),
    ],
)
def test_mistakes_get_one_line(arguments, message):
    assert message in refusal("evaluate", *arguments)
