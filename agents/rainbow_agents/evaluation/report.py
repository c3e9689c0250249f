"""A benchmark's results as JSON, CSV and a self-contained HTML page."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from rainbow_agents.evaluation.benchmark import SUITE_VERSION, TableResults
from rainbow_agents.evaluation.summaries import figure, summary_tables
from rainbow_envs import __version__
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.files import write_atomically

VERSION = 1
FILES = ("results.json", "results.csv", "report.html")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_report(tables: Sequence[TableResults], folder: Path) -> None:
    for name, render in zip(FILES, (as_json, as_csv, as_html), strict=True):
        write_atomically(folder / name, render(tables))


def as_json(tables: Sequence[TableResults]) -> str:
    described = [vars(t) | {"results": [result.to_dict() for result in t.results]} for t in tables]
    header = {"format": "rainbow-benchmark", "version": VERSION, "suite": SUITE_VERSION}
    return json.dumps(header | {"release": __version__, "tables": described}, indent=1) + "\n"


def as_csv(tables: Sequence[TableResults]) -> str:
    rows = [
        {
            "version": VERSION,
            "suite": SUITE_VERSION,
            "standard": table.standard,
            "game": table.game,
            "players": table.options["num_players"],
            "policy": _not_a_formula(result.policy),
            "against": result.against,
            "cheating": result.cheating,
            "games": result.games,
            "deals": result.deals,
            "mean": result.mean,
            "low": result.ci95[0],
            "high": result.ci95[1],
            "truncations": result.truncations,
            "draws": result.draws,
            "seconds_per_move": result.seconds_per_move,
            "histogram": " ".join(map(str, result.histogram)),
        }
        for table in tables
        for result in table.results
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _not_a_formula(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def as_html(tables: Sequence[TableResults]) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = pages.get_template("report.html")
    return page.render(sections=map(_section, tables), suite=SUITE_VERSION, release=__version__)


def _section(table: TableResults) -> dict[str, Any]:
    spec, players = find_game(table.game), table.options["num_players"]
    defaults = spec.options_type.from_dict({"num_players": players}).to_dict()
    return {
        "table": table,
        "title": f"{spec.title}, {players} players",
        "changed": {
            name: value for name, value in table.options.items() if value != defaults[name]
        },
        "top": spec.max_score,
        "par": None if spec.cooperative else 1 / players,
        "score_name": spec.score_name,
        "figures": [figure(spec, result.mean, result.ci95) for result in table.results],
        "texts": summary_tables(spec, players, table.results),
    }
