"""A benchmark's results as JSON, CSV and a self-contained HTML page."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rainbow_agents.benchmarks.suites import suite_of
from rainbow_agents.benchmarks.tracks import TrackResults
from rainbow_agents.evaluation.results import TableResults
from rainbow_agents.reports.page import as_html
from rainbow_envs import __version__
from rainbow_envs.support.outputs import write_atomically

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
    header = {"format": "rainbow-benchmark", "version": VERSION, "suite": suite_of(tables)}
    return json.dumps(header | {"release": __version__, "tables": described}, indent=1) + "\n"


def as_one_list(tables: Sequence[TableResults]) -> str:
    """What `--json` prints: each result, with the table that it belongs to."""
    results = []
    for table in tables:
        place = {"game": table.game, "players": table.options["num_players"]}
        place |= {"options": table.options, "standard": table.standard}
        entries = [result.to_dict() for result in table.results]
        if isinstance(table, TrackResults):
            place, entries = place | {"track": table.track}, entries + table.seeds
        results += [entry | place for entry in entries]
    header = {"format": "rainbow-benchmark-results", "version": VERSION, "suite": suite_of(tables)}
    return json.dumps(header | {"release": __version__, "results": results})


def _csv_entries(table: TableResults) -> Iterator[dict[str, Any]]:
    for result in table.results:
        yield (entry := result.to_dict())
        for each in entry.get("each", []):
            yield {key: entry[key] for key in ("policy", "cheating", "house_rules")} | each
    yield from table.seeds if isinstance(table, TrackResults) else []


def _csv_row(table: TableResults, entry: dict[str, Any]) -> dict[str, Any]:
    replies = entry.get("replies") or {}
    row = {
        "version": VERSION,
        "suite": suite_of([table]),
        "standard": table.standard,
        "game": table.game,
        "players": table.options["num_players"],
        "policy": not_a_formula(entry["policy"]),
        **{key: entry.get(key) for key in ("against", "cheating", "games", "deals", "mean")},
        **dict(zip(("low", "high"), entry["ci95"], strict=True)),
        **{key: entry.get(key) for key in ("truncations", "draws", "seconds_per_move")},
        "histogram": " ".join(map(str, entry.get("histogram", []))),
        "house_rules": json.dumps(entry["house_rules"]) if entry["house_rules"] else "",
        **{key: replies.get(key) for key in ("refusal_rate", "fallback_rate")},
    }
    if isinstance(table, TrackResults):
        share = entry.get("share") or {"mean": None, "ci95": (None, None)}
        row |= {"track": table.track, "share": share["mean"]}
        row |= zip(("share_low", "share_high"), share["ci95"], strict=True)
    return row


def as_csv(tables: Sequence[TableResults]) -> str:
    rows = [_csv_row(table, entry) for table in tables for entry in _csv_entries(table)]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def not_a_formula(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
