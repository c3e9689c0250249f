"""Finding a method's runs, and the learning curve of each."""

import csv
import math
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from rainbow_agents.evaluation.evaluate import entrants_of
from rainbow_agents.evaluation.seeds import refuse_repeated_runs
from rainbow_agents.loading import is_built_in
from rainbow_agents.policies.names import exists
from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import normalized, shown
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import read_text
from rainbow_training.runs.curves import curve_of
from rainbow_training.runs.folder import RunFolder

_COLUMNS = ("steps", "score")
_LARGEST = 1e15
_THOUSANDS_OR_DECIMALS = re.compile(r"\+?[1-9]\d{0,2}\.\d{3}")


def runs_of(given: Any, game: str | None) -> list[Any]:
    """One policy a run, and a `Path` for each that is a file or a folder."""
    runs = [run for _, run in entrants_of(given, game)]
    for index, run in enumerate(runs):
        if isinstance(run, str) and exists(run):
            if is_built_in(run, game):
                warnings.warn(f"{run} is the built-in; write ./{run} for the folder", stacklevel=1)
            else:
                runs[index] = Path(run).expanduser()
    refuse_repeated_runs(runs)
    return runs


def learning_curve(run: Any) -> Array | None:
    """Rows of steps and score: a run folder's own, or those of `x.csv` beside a file `x.onnx`."""
    if not isinstance(run, Path):
        return None
    if RunFolder(run).config.exists():
        rows = curve_of(RunFolder(run)).points.tolist()
    else:
        beside = run.with_suffix(".csv") if run.is_file() else None
        rows = _read_curve(beside) if beside and beside.exists() else []
    return np.array(rows) if rows else None


def _read_curve(path: Path) -> list[tuple[float, ...]]:
    lines = read_text(path).splitlines()
    header = next((line for line in lines if "steps" in line.lower()), "")
    first = lines.index(header) if header else 0
    reader = csv.reader(lines[first:], delimiter=max(",;\t|", key=header.count))
    rows: list[tuple[float, ...]] = []
    try:
        names = list(map(normalized, next(reader, [])))
        if any(names.count(column) != 1 for column in _COLUMNS):
            raise ValueError("a learning curve has one column called steps, and one called score")
        for cells in reader:
            if any(map(str.strip, cells)):
                rows.append(_point(names, cells, after=rows[-1][0] if rows else -1))
    except (csv.Error, ValueError) as error:
        raise InputError(f"{path}, line {first + reader.line_num}: {error}") from None
    return rows


def _point(names: list[str], cells: list[str], after: float) -> tuple[float, float]:
    if len(cells) != len(names):
        raise ValueError(f"there are {len(cells)} cells, and {len(names)} columns")
    texts = [cells[names.index(column)] for column in _COLUMNS]
    try:
        steps, score = map(float, texts)
    except ValueError:
        steps = score = math.nan
    if _THOUSANDS_OR_DECIMALS.fullmatch(texts[0].strip()):
        raise ValueError(f"{shown(texts[0])} steps can be read two ways; write them with no dot")
    if not (steps.is_integer() and 0 <= steps <= _LARGEST and abs(score) <= _LARGEST):
        raise ValueError(f"write steps and score as in 250000 and 3.14, not {shown(texts)}")
    if steps <= after:
        raise ValueError("steps must rise from row to row; keep one run in each file")
    return steps, score
