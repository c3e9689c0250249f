"""A benchmark's results as a self-contained HTML page."""

from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np

from rainbow_agents.benchmarks.definitions import SUITES
from rainbow_agents.evaluation.figures import Figure
from rainbow_agents.evaluation.results import Result, TableResults
from rainbow_agents.reports.cells import Cell, TextTable, interval, style_of
from rainbow_agents.reports.tables import marked_name, seats_of, short_name
from rainbow_agents.reports.track_tables import (
    average_of,
    matrix_table,
    overview_tables,
    track_tables,
    track_title,
)
from rainbow_envs import __version__
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.render.lettering import printable

_DARKEST = 0.6  # of a matrix's shades, so that text stays legible


def as_html(tables: Sequence[TableResults]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) in (str, Cell) else value,
    )
    sections, suite = list(map(_section, tables)), SUITES[tables[0].suite]
    page = pages.get_template("report.html")
    overview = overview_tables((table, _headlines(table)) for table in tables)
    return page.render(sections=sections, overview=overview, suite=suite, release=__version__)


def _headlines(table: TableResults) -> list[Figure]:
    yours = [result.to_dict() for result in table.results if result.policy in table.entered]
    return [*yours, *(first | {"policy": "mean of the seeds"} for first in table.seeds[:1])]


def _section(table: TableResults) -> dict[str, Any]:
    spec, figures = find_game(table.game), [result.to_dict() for result in table.results]
    par = None if spec.cooperative else 1 / table.options["num_players"]
    average = "Interquartile mean of" if average_of(table) == "IQM" else "Mean"
    caption = f"{average} {spec.score_name}, {seats_of(figures[0])}"
    caption += " (the dashed line is par)" if par else ""
    bars = [_bar(spec, each["policy"], each, par) for each in figures]
    main, details = track_tables(table)
    has_histograms = spec.max_score > 1 and not figures[0]["against"]
    return {
        "table": table,
        "title": track_title(table),
        "caveats": dict.fromkeys(caveat for text in main for caveat in text.caveats),
        "entered": {
            *table.entered,
            *(marked_name(f) for f in figures if f["policy"] in table.entered),
        },
        "top": spec.max_score,
        "plot": (caption, bars),
        "each": [_with_each(spec, result, par) for result in table.results if result.each],
        "histograms": [(marked_name(each), each) for each in figures if has_histograms],
        "main": main,
        "details": details,
        "matrix": table.cross_play and _shaded(spec, table.results[0], table.cross_play),
    }


def _bar(spec: GameSpec, name: str, figure: Figure, mark: float | None) -> dict[str, Any]:
    return {**figure, "name": name, "figure": Cell(figure, style_of(spec)), "mark": mark}


def _with_each(spec: GameSpec, result: Result, par: float | None) -> tuple[str, list[Any]]:
    bars = []
    for each in result.each:
        best = each["best_response"]["mean"] if result.share else None
        bars.append(_bar(spec, short_name(each["against"]), each, best or par))
    mark = "the best known response" if result.share else "par" if par else ""
    caption = f"{result.policy}, by {'partner' if spec.cooperative else 'rival'}"
    return (f"{caption} (the dashed line is {mark})" if mark else caption), bars


def _shaded(spec: GameSpec, first: Result, matrix: dict[str, Any]) -> tuple[TextTable, list[Any]]:
    """The matrix as text, and each cell's shade and whole figure."""
    means, style = np.array(matrix["means"]), style_of(spec)
    shades = np.round(_DARKEST * (means - means.min()) / (np.ptp(means) or 1), 2).tolist()
    cells = [
        [(shade, interval(mean, ci95, style)) for shade, mean, ci95 in zip(*row, strict=True)]
        for row in zip(shades, matrix["means"], matrix["ci95"], strict=True)
    ]
    return matrix_table(spec, "the held-out players" if first.each else "the seeds", matrix), cells
