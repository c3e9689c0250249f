"""Tables and figures as Markdown, LaTeX, CSV and JSON. Users' text stays text in each."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from html.entities import codepoint2name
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
_COLUMNS_THAT_FIT = 4  # across a page
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "*-"}  # neither a row's option, nor part of a dash
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
    | {letter: rf"\ensuremath{{\{codepoint2name[ord(letter)]}}}" for letter in _GREEK}
    | {"\N{MICRO SIGN}": r"\ensuremath{\mu}"}
)
#: What LaTeX's default fonts lack. pdflatex would stop at it, and LuaLaTeX leave it out.
_BEYOND_LATEX = re.compile(r"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")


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
    text, header = io.StringIO(), ["version", *columns, "caveats"]
    writer = csv.writer(text)
    writer.writerow(header)
    for row in rows:
        cells = _flattened(row) | {"version": VERSION}
        writer.writerow(_csv_cell(cells.get(name)) for name in header)
    return text.getvalue()


def _flattened(row: Mapping[str, Any]) -> dict[str, Any]:
    cells = {**row, **(row.get("replies") or {})}
    cells["low"], cells["high"] = row["ci95"]
    for name, part in row.items():
        if isinstance(part, dict) and "ci95" in part:
            cells |= {f"{name}_{key}": value for key, value in _flattened(part).items()}
            cells[name] = part["mean"]
    return cells


def _csv_cell(value: Any) -> Any:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    cell = " ".join(map(str, value)) if isinstance(value, list | tuple) else value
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
        known = unicodedata.normalize("NFC", printable(words)).translate(_LATEX)
        return f"{{{_BEYOND_LATEX.sub(lambda sign: f'(U+{ord(sign[0]):04X})', known)}}}"

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}, and \usepackage{graphicx} for a \resizebox."]
    for table in tables:
        grid = [rf"\begin{{tabular}}{{{'l' * len(table.header)}}}", r"\toprule", line(table.header)]
        grid += [r"\midrule", *map(line, table.rows), r"\bottomrule", r"\end{tabular}"]
        if len(table.header) > _COLUMNS_THAT_FIT:
            grid = [r"\resizebox{\linewidth}{!}{%", *grid, "}"]
        caption = r"\caption" + text(f"{table.title}. {table.note}")
        lines += [r"\begin{table}", r"\centering", caption, *grid, r"\end{table}", ""]
    return "\n".join(lines)
