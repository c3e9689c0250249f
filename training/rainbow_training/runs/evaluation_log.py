"""A run's evaluations, as rows and as CSV."""

import csv
import io
from pathlib import Path

from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import read_text

#: Runs of version 1 have no `truncated`, which is a share of the games.
COLUMNS = ("steps", "seconds", "score", "low", "high", "truncated")

Row = dict[str, float]


def history_text(rows: list[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def read_rows(path: Path) -> list[Row]:
    try:
        reader = csv.DictReader(read_text(path).splitlines())
        rows = [{name: float(row[name]) for name in COLUMNS if row.get(name)} for row in reader]
        is_whole = all(set(COLUMNS[:-1]) <= set(each) for each in (reader.fieldnames or (), *rows))
    except (csv.Error, ValueError):
        is_whole = False
    if not is_whole:
        raise InputError(f"{path} is damaged; resuming the run rewrites it")
    return rows
