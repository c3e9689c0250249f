"""A benchmark's results as a self-contained HTML page."""

from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np

from rainbow_agents.benchmarks import tracks
from rainbow_agents.benchmarks.suites import suite_of
from rainbow_agents.benchmarks.tracks import HeldOutResult, TrackResults
from rainbow_agents.evaluation.results import Result, TableResults
from rainbow_agents.reports.tables import figure, marked_figure, summary_tables, truncation_note
from rainbow_agents.reports.terminal import TextTable
from rainbow_agents.reports.track_tables import (
    deals_played,
    detail_tables,
    held_out_results,
    main_tables,
    matrix_table,
    short_name,
    track_title,
)
from rainbow_envs import __version__
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import all_options
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.render.lettering import printable

_DARKEST = 0.6  # of a matrix's shades, so that text stays legible


def as_html(tables: Sequence[TableResults]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    page = pages.get_template("report.html")
    return page.render(sections=map(_section, tables), suite=suite_of(tables), release=__version__)


def _section(table: TableResults) -> dict[str, Any]:
    spec, players = find_game(table.game), table.options["num_players"]
    yours = [result for result in table.results if result.policy in table.entered]
    par = None if spec.cooperative else 1 / players
    caption = f"Mean {spec.score_name}"
    if against := table.results[0].against:
        caption += f" of one seat among {against}" + (" (the dashed line is par)" if par else "")
    bars = [_bar(spec, result.policy, result.to_dict(), par) for result in table.results]
    section: dict[str, Any] = {
        "table": table,
        "title": f"{spec.title}, {players} players",
        "settings": _settings(spec, table),
        "entered": {*table.entered, *map(_flagged_name, yours)},
        "top": spec.max_score,
        "plots": [(caption, bars)],
        "has_histograms": spec.max_score > 1 and not against,
        "flagged_names": list(map(_flagged_name, table.results)),
    }
    if not isinstance(table, TrackResults):
        return section | {"texts": summary_tables(spec, players, table.results)}
    if table.track == tracks.AD_HOC:
        section["plots"] = [(f"Interquartile mean of {spec.score_name} over the partners", bars)]
    return section | {
        "title": track_title(table),
        "plots": [*section["plots"], *(_with_each(spec, r, par) for r in held_out_results(table))],
        "texts": [*main_tables(table), *detail_tables(table)],
        "matrix": table.cross_play and _shaded(spec, table.track, table.cross_play),
    }


def _bar(spec: GameSpec, name: str, entry: dict[str, Any], mark: float | None) -> dict[str, Any]:
    return entry | {"name": name, "figure": marked_figure(spec, entry), "mark": mark}


def _with_each(spec: GameSpec, result: HeldOutResult, par: float | None) -> tuple[str, list[Any]]:
    bars = []
    for each in result.each:
        best = each["best_response"]["mean"] if result.share else None
        bars.append(_bar(spec, short_name(each["against"]), each, par or best))
    mark = "par" if par else "the best known response" if result.share else ""
    caption = f"{result.policy}, by {'partner' if spec.cooperative else 'rival'}"
    return (f"{caption} (the dashed line is {mark})" if mark else caption), bars


def _shaded(spec: GameSpec, track: str, matrix: dict[str, Any]) -> tuple[TextTable, list[Any]]:
    """The matrix as text, and each cell's shade and whole figure."""
    means = np.array(matrix["means"])
    shades = np.round(_DARKEST * (means - means.min()) / (np.ptp(means) or 1), 2).tolist()
    cells = [
        [(shade, figure(spec, mean, ci95)) for shade, mean, ci95 in zip(*row, strict=True)]
        for row in zip(shades, matrix["means"], matrix["ci95"], strict=True)
    ]
    whose = "the seeds" if track == tracks.SELF_PLAY else "the held-out players"
    return matrix_table(spec, whose, matrix), cells


def _settings(spec: GameSpec, table: TableResults) -> list[str]:
    """All that another run must share for its figures to be comparable."""
    players, first = table.options["num_players"], table.results[0]
    defaults = all_options(spec.options_type.from_dict({"num_players": players}))
    return [
        f"{players} players",
        deals_played(table),
        *(f"{name} = {value}" for name, value in table.options.items() if value != defaults[name]),
        *(f"{power} replaced by {label}" for power, label in first.house_rules.items()),
    ]


def _flagged_name(result: Result) -> str:
    note = truncation_note(result.truncations, result.games)
    return f"{result.policy} ({note})" if note else result.policy
