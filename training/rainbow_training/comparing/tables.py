"""Comparisons as tables, as JSON, and as the files for a paper."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rainbow_agents.reports.cells import Cell, TextTable
from rainbow_agents.reports.files import place_of
from rainbow_agents.reports.formats import as_csv, as_json, as_latex, as_markdown, write_files
from rainbow_agents.reports.tables import PARTS, columns_of
from rainbow_agents.reports.track_tables import overview_tables
from rainbow_training.comparing.comparison import Comparison
from rainbow_training.comparing.plot import plot_comparisons

_COUNTS = ("games", "truncations", "draws")
_COLUMNS = {
    "methods.csv": ("method", "runs", "iqm", "low", "high", *_COUNTS, "setting"),
    "probabilities.csv": ("method", "other", "probability", "low", "high"),
    "runs.csv": ("method", "run", "mean", "low", "high", *_COUNTS),
    "curves.csv": ("method", "steps", "iqm", "low", "high"),
}
_PLACE = ("suite", "standard", "game", "players", "track")
_SUITE_COLUMNS = {name: (*_PLACE, *columns) for name, columns in _COLUMNS.items()}
_SUITE_COLUMNS["methods.csv"] = (
    *(*_PLACE, "method", "runs", "mean", "low", "high", *_COUNTS, "setting"),
    *(part + end for part in PARTS for end in ("", "_low", "_high")),
    *("lowest_tied", "lowest_share_tied"),
)
FILES = ("tables.md", "tables.tex", "figure.png", *_COLUMNS)
_HOW_TO_READ_CHANCES = (
    "A tie counts half. An interval has no width if no redraw changed the runs' order."
)


def text_tables(comparisons: Sequence[Comparison]) -> list[TextTable]:
    tables = overview_tables((each.track, each.methods) for each in comparisons if each.track)
    for spec, setting, legend, methods, _, track in comparisons:
        header, rows = columns_of(spec, methods, spec.score_name)
        for row, method in zip(rows, methods, strict=True):
            row.insert(1, str(len(method["runs"])))
        tables.append(TextTable(setting, ["method", "runs", *header], rows, legend))
        if rows := [
            [m["policy"], b["policy"], Cell(b, ".2f")] for m in methods for b in m["beats"]
        ]:
            title = "The probability that a run of one method outscores a run of another"
            title += (
                f", in {track.track} with {track.options['num_players']} players" if track else ""
            )
            header = ["method", "compared with", "probability [95%]"]
            tables.append(TextTable(title, header, rows, _HOW_TO_READ_CHANCES))
    return tables


def as_one_list(comparisons: Sequence[Comparison]) -> str:
    results = [{**method, **_place(each)} for each in comparisons for method in each.methods]
    return as_json("comparison", results=results)


def _place(comparison: Comparison) -> dict[str, Any]:
    return {"setting": comparison.setting} | (
        place_of(comparison.track) if comparison.track else {}
    )


def write_comparisons(comparisons: Sequence[Comparison], folder: Path) -> None:
    """`folder` is one that `output` gave."""
    tables = text_tables(comparisons)
    texts = {"tables.md": as_markdown(tables), "tables.tex": as_latex(tables)}
    rows = [(file, row | _place(each)) for each in comparisons for file, row in _csv_rows(each)]
    for name, columns in (_SUITE_COLUMNS if comparisons[0].track else _COLUMNS).items():
        texts[name] = as_csv(columns, (row for file, row in rows if file == name))
    write_files(folder, texts)
    plot_comparisons(comparisons, folder / "figure.png")


def _csv_rows(comparison: Comparison) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each after the name of its file."""
    for method, curve in zip(comparison.methods, comparison.curves.values(), strict=True):
        own = {"method": method["policy"]}
        yield "methods.csv", {**method, **own, "runs": len(method["runs"]), "iqm": method["mean"]}
        for chance in method["beats"]:
            named = {"other": chance["policy"], "probability": chance["mean"]}
            yield "probabilities.csv", {**chance, **own, **named}
        for run in method["runs"]:
            yield "runs.csv", {**run, **own, "run": run["policy"]}
        for steps, (iqm, ci95) in curve:
            yield "curves.csv", {**method, **own, "steps": steps, "iqm": iqm, "ci95": ci95}
