"""A benchmark's results as JSON, CSV and a self-contained HTML page."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from rainbow_agents.evaluation.benchmark import SUITE_VERSION, TableResults
from rainbow_agents.evaluation.results import Result
from rainbow_agents.evaluation.summaries import figure_of, summary_tables, truncation_note
from rainbow_envs import __version__
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import all_options
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.render.lettering import printable
from rainbow_envs.support.files import write_atomically

VERSION = 1
FILES = ("results.json", "results.csv", "report.html")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_report(tables: Sequence[TableResults], folder: Path) -> None:
    """An old report is untouched until the whole of the new one is ready."""
    texts = [render(tables) for render in (as_json, as_csv, as_html)]
    for name, text in zip(FILES, texts, strict=True):
        # A policy named after a path can hold bytes that are not UTF-8.
        write_atomically(folder / name, text.encode(errors="backslashreplace"))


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
            "policy": not_a_formula(result.policy),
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
            "house_rules": json.dumps(result.house_rules) if result.house_rules else "",
            "refusal_rate": result.replies and result.replies.refusal_rate,
            "fallback_rate": result.replies and result.replies.fallback_rate,
        }
        for table in tables
        for result in table.results
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def not_a_formula(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def as_html(tables: Sequence[TableResults]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    page = pages.get_template("report.html")
    return page.render(sections=map(_section, tables), suite=SUITE_VERSION, release=__version__)


def _section(table: TableResults) -> dict[str, Any]:
    spec, players = find_game(table.game), table.options["num_players"]
    yours = [result for result in table.results if result.policy in table.entered]
    return {
        "table": table,
        "title": f"{spec.title}, {players} players",
        "settings": _settings(spec, table),
        "entered": {*table.entered, *map(_flagged_name, yours)},
        "top": spec.max_score,
        "par": None if spec.cooperative else 1 / players,
        "score_name": spec.score_name,
        "figures": [figure_of(spec, result) for result in table.results],
        "flagged_names": list(map(_flagged_name, table.results)),
        "texts": summary_tables(spec, players, table.results),
    }


def _settings(spec: GameSpec, table: TableResults) -> list[str]:
    """All that another run must share for its figures to be comparable."""
    players, first = table.options["num_players"], table.results[0]
    defaults = all_options(spec.options_type.from_dict({"num_players": players}))
    return [
        f"{players} players",
        f"{first.deals:,} deals",
        *(f"{name} = {value}" for name, value in table.options.items() if value != defaults[name]),
        *(f"{power} replaced by {label}" for power, label in first.house_rules.items()),
    ]


def _flagged_name(result: Result) -> str:
    note = truncation_note(result.truncations, result.games)
    return f"{result.policy} ({note})" if note else result.policy
