"""Finding a method's runs, and the learning curve of each."""

import csv
import glob
import math
import os
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from rainbow_agents.evaluation.seeds import refuse_repeated_runs
from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import normalized, one_or_more, shown
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import read_text
from rainbow_training.runs.curves import curve_of, runs_in
from rainbow_training.runs.folder import RunFolder

_NETWORKS = (".onnx", ".safetensors")
_COLUMNS = ("steps", "score")


def runs_of(method: str, given: Any, built_ins: Collection[str]) -> list[Any]:
    """One policy a run. A pattern, or a folder of runs or of networks, stands for what it holds."""
    runs = [run for each in one_or_more(given) for run in _expanded(each, built_ins)]
    if not runs:
        raise InputError(f"the method {shown(method)} has no runs; name at least one")
    refuse_repeated_runs(runs)
    return runs


def _expanded(run: Any, built_ins: Collection[str]) -> list[Any]:
    if not isinstance(run, str | os.PathLike):
        return [run]
    text = os.path.expanduser(run)  # noqa: PTH111 - keeps "" and "./" as they are
    exists = os.path.exists(text)  # noqa: PTH110 - never raises
    if isinstance(run, str) and normalized(run) in built_ins:
        if exists:
            warnings.warn(f"{run} is the built-in; write ./{run} for the folder", stacklevel=1)
        return [normalized(run)]
    if not exists and glob.escape(text) == text:
        return [run]
    paths = [text] if exists else sorted(glob.glob(text))  # noqa: PTH207 - takes absolute patterns
    if not paths:
        raise InputError(f"nothing matches {text}")
    return [inner for path in paths for inner in _inside(Path(path))]


def _inside(path: Path) -> list[Path]:
    if path.is_dir() and runs_in(path) == [path] and not RunFolder(path).policy.exists():
        files = sorted(path.glob("[!.]*"))
        networks = [file for file in files if file.suffix.lower() in _NETWORKS]
        if not networks:
            raise InputError(
                f"{path} has no policy and no runs; for networks in folders of their own, give a "
                f'pattern such as "{path / "*" / "final.onnx"}"'
            )
        return networks
    return runs_in(path)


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
    if not (steps.is_integer() and math.isfinite(score)):
        raise ValueError(f"write steps and score as in 250000 and 3.14, not {shown(texts)}")
    if steps <= after:
        raise ValueError("steps must rise from row to row; keep one run in each file")
    return steps, score
