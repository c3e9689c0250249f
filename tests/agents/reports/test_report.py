"""The benchmark's report, and its page in a real browser."""

import csv
import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from helpers.browser import SCREENS
from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL
from helpers.samples import HOSTILE
from rainbow_agents import benchmark
from rainbow_agents.reports import files as report

pytestmark = pytest.mark.usefixtures("no_display")

LONG_NAME = "runs/celestial_rainbows_v0_20260101_120000_with_a_wider_network/seed_0/policy"
on_every_screen = pytest.mark.parametrize("tab", SCREENS, indirect=True)


def idle(observations, masks):
    """Flips for ever in Bunny Bop."""
    return masks.argmax(axis=1)


@pytest.fixture(scope="module")
def tables():
    """At each, some games run into `max_cycles`."""
    policies = {LONG_NAME: "greedy", "idle": idle, "also_idle": idle}
    return [
        table
        for game, cycles in ((CELESTIAL, 5), (BUNNY, 150))
        for table in benchmark(
            policies, game=game, num_players=2, deals=20, workers=1, max_cycles=cycles
        )
    ]


def with_results(table, **changes):
    return replace(table, results=[replace(result, **changes) for result in table.results])


def open_report(tab, tables, unfolded=True):
    report.write_report(tables, Path())
    tab.open("report.html")
    if unfolded:
        tab.page.locator("details").evaluate_all("(all) => all.forEach((it) => it.open = true)")


def rows_under(tab, caption):
    table = tab.page.locator("table", has=tab.page.locator("caption", has_text=caption))
    cells = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    return table.locator("tbody tr").evaluate_all(cells)


def csv_rows():
    with Path("results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@on_every_screen
def test_names_and_figures_are_whole_and_nothing_overlaps(tab, tables):
    open_report(tab, tables)
    assert not tab.scrolls_sideways()
    for text, box in zip(tab.texts("td span"), tab.boxes("td span"), strict=True):
        lines = round(box["height"] / 22.5)
        assert 1 <= lines <= (5 if text == LONG_NAME else 2 if " " in text else 1), text
    for axis in range(3):
        ticks = tab.boxes(f".axis >> nth={axis} >> text")
        assert all(left["right"] + 4 < right["left"] for left, right in pairwise(ticks))
        assert ticks[0]["left"] >= 0
    assert all(box["width"] > 200 for box in tab.boxes("svg"))
    assert tab.requests == ["report.html"]


@pytest.mark.parametrize("tab", ["phone"], indirect=True)
def test_on_a_phone_each_value_carries_its_heading(tab, tables):
    open_report(tab, tables[1:])
    before = "(cells) => cells.map((cell) => getComputedStyle(cell, '::before').content)"
    row = tab.page.locator("table:not(.plot) tbody tr").first.locator("td + td")
    assert list(map(json.loads, row.evaluate_all(before))) == tab.texts("thead >> nth=0 >> th")[1:]


@on_every_screen
def test_every_figure_says_if_games_were_truncated(tab, tables):
    celestial, bunny = tables
    open_report(tab, [celestial])
    for caption in tab.texts("caption"):
        rows = [" ".join(row) for row in rows_under(tab, caption) if row[0]]
        assert {"% truncated)" in row for row in rows} == {True}, caption
    assert "counts with the score that it had" in tab.page.inner_text(".note")

    open_report(tab, [bunny])
    figures = {name: figure for name, _bar, figure in rows_under(tab, "Mean win rate")}
    assert {bool(result.truncations) for result in bunny.results} == {True, False}
    for result in bunny.results:
        assert figures[result.policy].startswith(f"{result.mean:.1%} [")
        assert ("truncated" in figures[result.policy]) == bool(result.truncations)


@on_every_screen
def test_paired_differences_say_which_lead_is_beyond_its_interval(tab, tables):
    open_report(tab, tables[1:])
    verdicts = {(row[0], row[1]): row[-1] for row in rows_under(tab, "Paired differences")}
    assert verdicts[LONG_NAME, "idle"] == "ahead"
    assert verdicts["idle", "also_idle"] == "too close to call"
    assert "its interval includes 0" in tab.page.inner_text(".legend >> nth=-1")
    assert "less" not in tab.texts("th")


def test_a_tiny_deficit_is_not_minus_zero(tab, tables):
    table, gap = tables[1], {"mean": -1e-5, "ci95": (-2e-4, 2e-4), "truncations": 0}
    results = [replace(r, differences=[d | gap for d in r.differences]) for r in table.results]
    open_report(tab, [replace(table, results=results)])
    assert {row[2] for row in rows_under(tab, "Paired differences")} == {"+0.0% [+0.0%, +0.0%]"}


@on_every_screen
def test_replaced_powers_are_named_in_each_file(tab, tables):
    rules = {"prism": "my_rules.<locals>.brighter"}
    open_report(tab, [with_results(tables[0], house_rules=rules)])
    assert "max_cycles = 5" in tab.page.inner_text(".note")
    assert all(json.loads(row["house_rules"]) == rules for row in csv_rows())
    (stored,) = json.loads(Path("results.json").read_bytes())["tables"]
    assert all(result["house_rules"] == rules for result in stored["results"])


def test_your_policies_are_bold_in_every_table(tab, tables):
    open_report(tab, tables[:1])
    bold = {text.split(" (")[0] for text in tab.texts(".entered td:first-child")}
    plain = {
        text.split(" (")[0] for text in tab.texts("tr:not(.entered, #overview tr) td:first-child")
    }
    assert bold == {LONG_NAME, "idle", "also_idle"}
    assert not bold & plain


def test_names_stay_text(tab, tables):
    name = f"λ=0.9 \udcff\u202e (<b>{HOSTILE}"  # with a path's stray byte, and a reversal of text
    open_report(tab, [replace(with_results(tables[0], policy=name), skipped=[HOSTILE])])
    assert tab.texts(".plot td")[0] == "λ=0.9 ?? (<b>" + HOSTILE.replace("\x1b", "?")
    assert tab.texts("img, b, script") == []
    assert csv_rows()[0]["policy"].startswith("λ=0.9 \\udcff")


def test_an_old_report_stays_whole_if_the_new_one_cannot_be_made(tables):
    report.write_report(tables, Path())
    old = [Path(name).read_bytes() for name in report.FILES]
    with pytest.raises(ZeroDivisionError):  # only the page, which comes last, divides by them
        report.write_report([with_results(tables[0], games=0)], Path())
    assert [Path(name).read_bytes() for name in report.FILES] == old


@pytest.fixture(scope="module")
def suite_2():
    settings = {"suite": 2, "aggregate": True, "num_players": 2, "deals": 16, "workers": 1}
    policies = {LONG_NAME: "greedy", HOSTILE: "heuristic", "third": "random"}
    return [t for game in (CELESTIAL, BUNNY_V1) for t in benchmark(policies, game=game, **settings)]


@on_every_screen
def test_suite_2_shows_its_tracks_and_their_matrices(tab, suite_2):
    open_report(tab, suite_2)
    assert [title.split(":")[0] for title in tab.texts("h2")] == ["self-play", "ad-hoc", "rivals"]
    assert not tab.scrolls_sideways()
    assert tab.texts("img, b, script") == []
    assert tab.requests == ["report.html"]
    for index, table in enumerate(suite_2):
        means, cells = np.array(table.cross_play["means"]), f".matrix >> nth={index} >> td"
        shown = [float(text.rstrip("%")) for text in tab.texts(cells)]
        scale = 100 if table.track == "rivals" else 1
        np.testing.assert_allclose(
            shown, scale * means.ravel(), atol=0.0051 if scale == 1 else 0.051
        )
        lefts = np.reshape([box["left"] for box in tab.boxes(cells)], means.shape)
        assert (lefts == lefts[0]).all()
        assert (np.diff(lefts) > 20).all()


@on_every_screen
def test_suite_2_begins_with_links_and_a_summary_and_folds_the_rest(tab, suite_2):
    open_report(tab, suite_2, unfolded=False)
    assert tab.texts("nav a") == tab.texts("h2")
    assert tab.boxes("#overview")[0]["bottom"] < tab.boxes("h2")[0]["top"]
    rows = rows_under(tab, "Suite 2, Celestial Rainbows")
    for column, table in enumerate(suite_2[:2], 1):
        means = {each.policy.replace("\x1b", "?"): each.mean for each in table.results}
        means["mean of the seeds"] = table.seeds[0]["mean"]
        assert {row[0]: row[column][:4] for row in rows} == {n: f"{means[n]:.2f}" for n in means}
    assert "wider than that player's own" in tab.page.inner_text("body")
    assert not tab.page.locator(".matrix").first.is_visible()
    tab.page.click("nav a >> nth=1")
    assert 0 <= round(tab.boxes("h2")[1]["top"]) < 50
    tab.page.click("summary >> nth=0")
    assert tab.page.locator(".matrix").first.is_visible()


@pytest.mark.parametrize("tab", ["phone"], indirect=True)
def test_on_a_phone_a_matrix_keeps_its_row_names(tab, suite_2):
    open_report(tab, suite_2[1:2])
    before = tab.boxes(".matrix tbody th")
    assert (
        tab.page.locator(".matrix").evaluate("(it) => (it.scrollLeft = 9999, it.scrollLeft)") > 99
    )
    assert [box["left"] for box in tab.boxes(".matrix tbody th")] == [b["left"] for b in before]
    assert before[0]["right"] < tab.boxes(".matrix td")[-1]["left"] < 390


def test_a_bar_and_its_whisker_stand_where_the_figures_say(tab, suite_2):
    open_report(tab, suite_2[1:2])
    each = suite_2[1].results[0].each
    plot = "table.plot >> nth=1"
    drawn = (
        tab.boxes(f"{plot} >> {part}") for part in ("svg:not(.axis)", ".bar", ".whisker", ".mark")
    )
    for entry, frame, bar, whisker, mark in zip(each, *drawn, strict=True):
        ends = bar["right"], whisker["left"], whisker["right"], mark["left"]
        scores = [7 * (end - frame["left"]) / frame["width"] for end in ends]
        expected = entry["mean"], *entry["ci95"], entry["best_response"]["mean"]
        assert scores == pytest.approx(expected, abs=0.04)
