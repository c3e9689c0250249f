"""A comparison as tables: for the terminal, Markdown, LaTeX, CSV and JSON."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from rainbow_agents.evaluation.statistics import Estimate
from rainbow_agents.reports.files import not_a_formula
from rainbow_agents.reports.tables import figure, truncation_note
from rainbow_agents.reports.terminal import TextTable
from rainbow_envs.core.options import all_options
from rainbow_envs.render.lettering import printable
from rainbow_training.comparing.comparison import Comparison, Method

VERSION = 1
ENOUGH_RUNS = 10
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "*-"}  # neither a row's option, nor part of a dash
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
)


def setting(comparison: Comparison, name: Callable[[str], str] = printable) -> str:
    """All that another comparison must share with this one."""
    spec, players = comparison.spec, comparison.options.num_players
    first = comparison.methods[0].runs[0]
    usual = all_options(spec.options_type.from_dict({"num_players": players}))
    options = all_options(comparison.options).items()
    parts = [
        f"{spec.title} v{spec.version}, {players} players",
        *(name(f"{key}={value}") for key, value in options if value != usual[key]),
        *(name(f"{power} replaced by {label}") for power, label in first.house_rules.items()),
        f"one seat among {name(first.against)}" if first.against else "every seat",
        f"{first.deals:,} deals of seed {comparison.seed}",
    ]
    return ", ".join(parts)


def remark(method: Method) -> str:
    """What goes beside a method's score."""
    note = truncation_note(method.total("truncations"), method.total("games"))
    return note and f" ({note})"


def text_tables(comparison: Comparison, name: Callable[[str], str] = printable) -> list[TextTable]:
    """`name` makes users' text safe where the tables will stand."""
    spec, methods = comparison.spec, comparison.methods
    note = "Interquartile means over runs, with 95% intervals that redraw both runs and deals."
    if any(len(method.runs) == 1 for method in methods):
        note += " A single run's interval covers only the deals."
    few = ""
    if any(1 < len(method.runs) < ENOUGH_RUNS for method in methods):
        few = f" With fewer than {ENOUGH_RUNS} runs, such intervals are too narrow."
    rows = [
        [name(method.name), str(len(method.runs)), figure(spec, *method.score) + remark(method)]
        for method in methods
    ]
    header = ["method", "runs", f"{spec.score_name} [95%]"]
    tables = [TextTable(setting(comparison, name), header, rows, note + few)]
    if comparison.contests:
        rows = [
            [name(one), name(other), "{:.2f} [{:.2f}, {:.2f}]".format(*_numbers(probability))]
            for one, other, probability in comparison.contests
        ]
        title = "The probability that a run of one method outscores a run of another"
        header = ["method", "compared with", "probability [95%]"]
        note = "A tie counts half. An interval has no width if no redraw changed the runs' order."
        tables.append(TextTable(title, header, rows, note + few))
    return tables


def as_markdown(comparison: Comparison) -> str:
    def name(text: str) -> str:
        # A character's number is text in every dialect, and a backslash is not.
        markup = r"[\\`*\[\]<>&|~$:@{}]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
        return re.sub(markup, lambda sign: f"&#{ord(sign[0])};", printable(text))

    parts = []
    for title, header, rows, note in text_tables(comparison, name):
        lines = [header, ["---"] * len(header), *rows]
        parts += [f"{title}:", "\n".join(f"| {' | '.join(line)} |" for line in lines), note]
    return "\n\n".join(parts) + "\n"


def as_latex(comparison: Comparison) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(f"{{{cell.translate(_LATEX)}}}" for cell in cells) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}."]
    for title, header, rows, note in text_tables(comparison):
        lines += [r"\begin{table}", r"\centering"]
        lines += [rf"\caption{{{f'{title}. {note}'.translate(_LATEX)}}}"]
        lines += [r"\begin{tabular}{lll}", r"\toprule", line(header), r"\midrule", *map(line, rows)]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def as_csvs(comparison: Comparison) -> dict[str, str]:
    """By file name."""
    methods, counts = comparison.methods, ("games", "truncations", "draws")
    about = setting(comparison)
    return {
        "methods.csv": _csv(
            ["method", "runs", "iqm", "low", "high", *counts, "setting"],
            (
                [each.name, len(each.runs), *_numbers(each.score), *map(each.total, counts), about]
                for each in methods
            ),
        ),
        "probabilities.csv": _csv(
            ["method", "other", "probability", "low", "high"],
            ([one, other, *_numbers(chance)] for one, other, chance in comparison.contests),
        ),
        "runs.csv": _csv(
            ["method", "run", "mean", "low", "high", *counts],
            (
                [each.name, run.policy, run.mean, *run.ci95, *(getattr(run, n) for n in counts)]
                for each in methods
                for run in each.runs
            ),
        ),
        "curves.csv": _csv(
            ["method", "steps", "iqm", "low", "high"],
            ([each.name, steps, *_numbers(at)] for each in methods for steps, at in each.curve),
        ),
    }


def _csv(header: list[str], rows: Iterable[list[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["version", *header])
    for row in rows:
        writer.writerow([VERSION, *(not_a_formula(c) if isinstance(c, str) else c for c in row)])
    return text.getvalue()


def as_json(comparison: Comparison) -> str:
    results = [
        {
            "policy": method.name,
            **method.score._asdict(),
            **{count: method.total(count) for count in ("games", "truncations", "draws")},
            "runs": [{"policy": r.policy, "mean": r.mean, "ci95": r.ci95} for r in method.runs],
            "beats": [
                {"policy": other, **probability._asdict()}
                for one, other, probability in comparison.contests
                if one == method.name
            ],
        }
        for method in comparison.methods
    ]
    return json.dumps({"format": "rainbow-comparison", "version": VERSION, "results": results})


def _numbers(estimate: Estimate) -> tuple[float, float, float]:
    return estimate.mean, *estimate.ci95
