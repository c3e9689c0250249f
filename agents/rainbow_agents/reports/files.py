"""A benchmark's results as JSON, CSV and a self-contained HTML page."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rainbow_agents.evaluation.results import TableResults
from rainbow_agents.reports.formats import as_csv, as_json, write_files
from rainbow_agents.reports.page import as_html

FILES = ("results.json", "results.csv", "leads.csv", "report.html")
_WORST_COLUMNS = tuple(
    part + key for part in ("lowest", "lowest_share") for key in ("", "_low", "_high", "_tied")
)
_COLUMNS = (
    *("suite", "standard", "game", "players", "policy", "against", "cheating", "games", "deals"),
    *("mean", "low", "high", "truncations", "draws", "seconds_per_move", "histogram"),
    *("house_rules", "refusal_rate", "fallback_rate", "track", "share", "share_low", "share_high"),
    *_WORST_COLUMNS,
)
_LEAD_COLUMNS = (
    *("suite", "standard", "game", "players", "track", "policy", "other", "games", "deals"),
    *("mean", "low", "high", "truncations"),
)


def write_report(tables: Sequence[TableResults], folder: Path) -> None:
    """`folder` is one that `output` gave."""
    described = [vars(t) | {"results": [result.to_dict() for result in t.results]} for t in tables]
    texts = (
        as_json("benchmark", indent=1, suite=tables[0].suite, tables=described) + "\n",
        as_csv(_COLUMNS, (_csv_row(table, row) for table in tables for row in _rows(table))),
        as_csv(_LEAD_COLUMNS, _leads(tables)),
        as_html(tables),
    )
    write_files(folder, dict(zip(FILES, texts, strict=True)))


def place_of(table: TableResults) -> dict[str, Any]:
    place = {key: getattr(table, key) for key in ("suite", "game", "track", "options", "standard")}
    return place | {"players": table.options["num_players"]}


def as_one_list(tables: Sequence[TableResults]) -> str:
    """What `--json` prints: each result, with the table that it belongs to."""
    results = [
        {**figure, **place_of(table)}
        for table in tables
        for figure in (*(result.to_dict() for result in table.results), *table.seeds)
    ]
    return as_json("benchmark-results", suite=tables[0].suite, results=results)


def _rows(table: TableResults) -> Iterator[dict[str, Any]]:
    """Readers of released reports tell the kinds of row apart by which cells are empty."""
    for result in table.results:
        yield dict(result.to_dict())
        yield from ({**each, "deals": None} for each in result.each)
    for figure in table.seeds:
        yield {**figure, "deals": None, "against": None, "cheating": None}


def _leads(tables: Sequence[TableResults]) -> Iterator[dict[str, Any]]:
    for table in tables:
        for result in table.results:
            for lead in result.differences:
                yield {**lead, **place_of(table), "policy": result.policy, "other": lead["policy"]}


def _csv_row(table: TableResults, row: dict[str, Any]) -> dict[str, Any]:
    rules = json.dumps(row["house_rules"]) if row["house_rules"] else ""
    return row | place_of(table) | {"house_rules": rules}
