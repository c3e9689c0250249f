"""A comparison as tables, and as the files for a paper."""

from pathlib import Path

from rainbow_agents.reports.cells import Cell, TextTable, style_of
from rainbow_agents.reports.formats import as_csv, as_latex, as_markdown, write_files
from rainbow_training.comparing.comparison import ENOUGH_RUNS, Comparison
from rainbow_training.comparing.plot import plot_comparison

_COUNTS = ("games", "truncations", "draws")
_COLUMNS = {
    "methods.csv": ("method", "runs", "iqm", "low", "high", *_COUNTS, "setting"),
    "probabilities.csv": ("method", "other", "probability", "low", "high"),
    "runs.csv": ("method", "run", "mean", "low", "high", *_COUNTS),
    "curves.csv": ("method", "steps", "iqm", "low", "high"),
}
FILES = ("tables.md", "tables.tex", "figure.png", *_COLUMNS)


def text_tables(comparison: Comparison) -> list[TextTable]:
    spec, methods = comparison.spec, comparison.methods
    legend = "Interquartile means over runs, with 95% intervals that redraw both runs and deals."
    if any(len(method["runs"]) == 1 for method in methods):
        legend += " A single run's interval covers only the deals."
    few = ""
    if any(1 < len(method["runs"]) < ENOUGH_RUNS for method in methods):
        few = f" With fewer than {ENOUGH_RUNS} runs, such intervals are too narrow."
    rows = [
        [each["policy"], str(len(each["runs"])), Cell(each, style_of(spec))] for each in methods
    ]
    header = ["method", "runs", f"{spec.score_name} [95%]"]
    tables = [TextTable(comparison.setting, header, rows, legend + few)]
    if rows := [[m["policy"], b["policy"], Cell(b, ".2f")] for m in methods for b in m["beats"]]:
        title = "The probability that a run of one method outscores a run of another"
        header = ["method", "compared with", "probability [95%]"]
        legend = "A tie counts half. An interval has no width if no redraw changed the runs' order."
        tables.append(TextTable(title, header, rows, legend + few))
    return tables


def write_comparison(comparison: Comparison, folder: Path) -> None:
    """`folder` is one that `output` gave."""
    rows: dict[str, list[dict[str, object]]] = {name: [] for name in _COLUMNS}
    for method, curve in zip(comparison.methods, comparison.curves.values(), strict=True):
        own = {"method": method["policy"], "setting": comparison.setting}
        rows["methods.csv"] += [
            {**method, **own, "runs": len(method["runs"]), "iqm": method["mean"]}
        ]
        rows["probabilities.csv"] += [
            {**each, **own, "other": each["policy"], "probability": each["mean"]}
            for each in method["beats"]
        ]
        rows["runs.csv"] += [{**each, **own, "run": each["policy"]} for each in method["runs"]]
        rows["curves.csv"] += [
            {**method, **own, "steps": steps, "iqm": at.mean, "ci95": at.ci95}
            for steps, at in curve
        ]
    tables = text_tables(comparison)
    write_files(folder, {"tables.md": as_markdown(tables), "tables.tex": as_latex(tables)})
    write_files(folder, {name: as_csv(_COLUMNS[name], rows[name]) for name in rows})
    plot_comparison(comparison, folder / "figure.png")
