"""Tables and figures as Markdown, LaTeX, CSV and JSON. Users' text stays text in each."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rainbow_agents.reports.cells import TextTable
from rainbow_envs import __version__
from rainbow_envs.render.lettering import printable

VERSION = 1  # of every CSV and JSON report
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_MARKUP = re.compile(
    r"""[\\`*&|~$@{}^] | [<>](?!\d) | :(?!\s) | (?<=www)\.
    | \](?=[(\[\]])  # the end of a link's text
    | (?<![^\W_])_ | _(?![^\W_])  # but not inside a word""",
    re.VERBOSE,
)
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "*-"}  # neither a row's option, nor part of a dash
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
)


def write_files(folder: Path, contents: Mapping[str, str]) -> None:
    """`folder` is one that `output` gave."""
    for name, text in contents.items():
        # A policy named after a path can hold bytes that are not UTF-8.
        (folder / name).write_bytes(text.encode(errors="backslashreplace"))


def as_json(kind: str, indent: int | None = None, **body: Any) -> str:
    header = {"format": f"rainbow-{kind}", "version": VERSION, "release": __version__}
    return json.dumps(header | body, indent=indent)


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """A row is a figure, with any other keys. Its interval fills `low` and `high`, and that of a
    figure under `share` fills `share_low` and `share_high`. The caveats are always a column.
    """
    text = io.StringIO()
    writer = csv.DictWriter(text, ["version", *columns, "caveats"], extrasaction="ignore")
    writer.writeheader()
    for row in rows:
        cells = {key: _not_a_formula(value) for key, value in _flattened(row).items()}
        writer.writerow(cells | {"version": VERSION})
    return text.getvalue()


def _flattened(row: Mapping[str, Any]) -> dict[str, Any]:
    cells = {**row, **(row.get("replies") or {}), "caveats": " ".join(row["caveats"])}
    cells["low"], cells["high"] = row["ci95"]
    for name, part in row.items():
        if isinstance(part, dict) and "ci95" in part:
            cells |= {f"{name}_{key}": value for key, value in _flattened(part).items()}
            cells[name] = part["mean"]
    return cells


def _not_a_formula(cell: Any) -> Any:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    is_risky = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_risky else cell


def as_markdown(tables: Iterable[TextTable]) -> str:
    def text(words: str) -> str:
        # A character's number is text in every dialect, and a backslash is not.
        return _MARKUP.sub(lambda sign: f"&#{ord(sign[0])};", printable(words))

    parts = []
    for table in tables:
        lines = [table.header, ["---"] * len(table.header), *table.rows]
        grid = "\n".join(f"| {' | '.join(map(text, line))} |" for line in lines)
        parts += [f"{text(table.title)}:", grid, text(table.note)]
    return "\n\n".join(parts) + "\n"


def as_latex(tables: Iterable[TextTable]) -> str:
    def text(words: str) -> str:
        return f"{{{printable(words).translate(_LATEX)}}}"

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        lines += [
            r"\begin{table}",
            r"\centering",
            r"\caption" + text(f"{table.title}. {table.note}"),
        ]
        lines += [rf"\begin{{tabular}}{{{'l' * len(table.header)}}}", r"\toprule"]
        lines += [line(table.header), r"\midrule", *map(line, table.rows), r"\bottomrule"]
        lines += [r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)
