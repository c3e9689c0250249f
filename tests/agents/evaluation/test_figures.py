"""Figures that cannot mislead: ratings beside policies that stall, truncations, signs and deals."""

import io
import json
import re
import sys

import numpy as np
import pytest

from helpers.cli import rainbow
from rainbow_agents import cross_play, evaluate, load_policy
from rainbow_agents.evaluation.figures import truncation_mark
from rainbow_agents.reports import tables as summaries
from rainbow_agents.reports.cells import TextTable, interval, style_of
from rainbow_agents.reports.terminal import print_tables
from rainbow_envs import bunny_bop_v0
from rainbow_envs.core.catalog import GAME_IDS, find_game

BUNNY, CELESTIAL = find_game("bunny-bop"), find_game("celestial-rainbows")
SHORT = {"num_players": 2, "max_cycles": 300}


class Sulker:
    """Greedy, until it trails a rival who is down to `limit` cards. Then it only flips."""

    def __init__(self, limit):
        self.limit = limit
        self.greedy = load_policy("greedy", "bunny-bop", num_players=2)
        self.decode = bunny_bop_v0.Game(num_players=2).encoding.decode

    def __call__(self, observations, masks):
        own, rival = self.decode(observations)["cards_left"].T
        return np.where((own > rival) & (rival <= self.limit), 0, self.greedy(observations, masks))


def column(table, name):
    return [row[table.header.index(name)] for row in table.rows]


def test_a_policy_that_stalls_lost_games_is_rated_by_its_payoffs():
    policies = {"greedy": "greedy", "heuristic": "heuristic", "sulker": Sulker(6)}
    matrix = cross_play("bunny-bop", policies, games=400, **SHORT)
    paid = np.array([[(2 * c.scores + c.undecided - 1).mean() for c in row] for row in matrix])
    lead = (paid - paid.T).sum(axis=1)
    ratings = [row[0].rating["mean"] for row in matrix]
    assert matrix[2][0].mean > matrix[0][2].mean  # it wins most of the games that it lets finish
    assert np.argsort(ratings).tolist() == np.argsort(lead).tolist()
    without = cross_play("bunny-bop", ["greedy", "heuristic"], games=400, **SHORT)
    low, high = (2 * end for end in without[1][0].rating["ci95"])
    assert low < ratings[1] - ratings[0] < high
    assert matrix[2][0].rating["truncations"] == sum(cell.truncations for cell in matrix[2]) > 0

    rates, rated, _ = summaries.matrix_tables(BUNNY, matrix)
    for row, texts in zip(matrix, rates.rows, strict=True):
        assert [cell.truncations > 0 for cell in row] == ["truncated" in t for t in texts[1:]]
    assert all("% truncated)" in rating for _, rating in rated.rows)


def test_a_policy_with_no_finished_game_is_unrated_and_moves_no_other_rating():
    def blocker(observations, masks):
        own = decode(observations)["cards_left"][:, 0]
        return np.where((own == 21) & masks[:, 3:].any(axis=1), 3 + masks[:, 3:].argmax(axis=1), 0)

    decode = bunny_bop_v0.Game(num_players=2).encoding.decode
    matrix = cross_play("bunny-bop", ["greedy", "heuristic", blocker], games=40, **SHORT)
    without = cross_play("bunny-bop", ["greedy", "heuristic"], games=40, **SHORT)
    assert [row[0].rating for row in matrix] == [*(row[0].rating for row in without), None]
    assert summaries.matrix_tables(BUNNY, matrix)[1].rows[2] == ["blocker", "unrated"]


def test_with_no_finished_game_at_all_nobody_is_rated():
    words = ["evaluate", "bunny-bop", "greedy", "random", "--round-robin", "--games=8"]
    words += ["--option=max_cycles=2"]
    assert len(re.findall(r"(greedy|random) +unrated", rainbow(*words).out)) == 2
    results = json.loads(rainbow(*words, "--json").out)["results"]
    assert [result["rating"] for result in results] == [None] * 4


def test_ratings_of_games_that_all_finish_never_change():
    matrix = cross_play("bunny-bop", ["greedy", "heuristic"], games=200)
    assert matrix[1][0].rating["mean"] == pytest.approx(64.4883, abs=1e-3)
    assert matrix[1][0].rating["ci95"] == pytest.approx((46.6106, 84.0652), abs=1e-3)


@pytest.mark.parametrize("game", GAME_IDS)
def test_every_row_with_truncated_games_says_so(game):
    words = "evaluate", game, "greedy", "random", "--games=8", "--aggregate"
    lines = rainbow(*words, "--option=max_cycles=1").out.splitlines()
    rows = [line for line in lines if line.startswith((" greedy", " random", " interquartile"))]
    assert len(rows) >= 4
    assert all("(100% truncated)" in row for row in rows)

    greedy, _, both = json.loads(rainbow(*words, "--option=max_cycles=1", "--json").out)["results"]
    assert greedy["truncations"] == greedy["differences"][0]["truncations"] == 8
    assert both["truncations"] == both["games"] == 16


def test_rounding_hides_no_truncation_and_shows_no_negative_zero():
    marks = [truncation_mark(count / 4000) for count in (0, 1, 1000, 3999, 4000)]
    assert marks == ["", *(f" ({share} truncated)" for share in ("<1%", "25%", ">99%", "100%"))]
    assert interval(-1e-4, (-2e-4, -0.0), f"+{style_of(BUNNY)}") == "+0.0% [+0.0%, +0.0%]"
    assert interval(-1e-3, (-0.1, 0.1), f"+{style_of(CELESTIAL)}") == "+0.00 [-0.10, +0.10]"


def test_paired_differences_say_which_lead_is_beyond_its_interval():
    results = evaluate("celestial-rainbows", ["greedy", "random", "Greedy"], games=40)
    first, *_, leads = summaries.summary_tables(CELESTIAL, 4, results)
    assert column(leads, "verdict") == ["ahead", "too close to call", "behind"]
    assert "interval includes 0" in leads.note
    assert not first.note


@pytest.mark.parametrize("width", [30, 60, 80])
def test_a_narrow_terminal_breaks_no_number(width, monkeypatch, capsys):
    figures = [f"{n}1.5% [{n}0.5%, {n}2.5%]" for n in range(1, 7)]
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", str(width))
    print_tables([TextTable("Wins", ["", *"abcdef"], [["heuristic", *figures]])])
    shown = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)
    assert set(" ".join(["heuristic", *figures]).split()) <= set(shown.split())
    assert max(map(len, shown.splitlines())) <= width


def test_a_legacy_code_page_keeps_names_apart_and_columns_straight(monkeypatch):
    monkeypatch.setattr(sys, "stdout", file := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    print_tables([TextTable("Wins", ["policy", "n"], [["λ", "1"], ["é", "2"]])])
    *_, first, second = file.buffer.getvalue().decode("cp1252").strip("\r\n").splitlines()
    assert (first.split()[0], second.split()[0]) == ("\\u03bb", "é")
    assert len(first) == len(second)


def test_no_two_seeds_of_an_evaluation_share_a_deal():
    class Dealt:
        cheats = True

        def __call__(self, games, masks):
            deals.update(game.seed for game in games)
            return masks.argmax(axis=1)

    deals = set()
    for seed in range(3):
        evaluate("bunny-bop", Dealt(), games=20, seed=seed, rotate=False, max_cycles=1, workers=1)
    assert len(deals) == 60
