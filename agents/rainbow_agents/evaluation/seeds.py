"""Figures for a method, from several training seeds of it."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rainbow_agents.evaluation.results import Result, summed_entry
from rainbow_agents.evaluation.statistics import Estimate, interquartile_rows, lowest_of, over_runs
from rainbow_agents.policies.network import policy_file
from rainbow_envs.core.record import Array
from rainbow_envs.support.errors import InputError


def refuse_repeated_runs(policies: Iterable[object]) -> None:
    names = [each for each in policies if isinstance(each, str | os.PathLike)]
    # Unlike Path's methods, these never raise, whatever was typed.
    paths = [
        Path(path).resolve() for path in filter(os.path.exists, map(os.path.expanduser, names))
    ]
    files = Counter(map(policy_file, paths))
    for file in (file for file, count in files.items() if count > 1):
        raise InputError(f"{file} is named twice, which would narrow the interval; name it once")


def held_out_entry(
    results: Sequence[Result], cells: Sequence[Sequence[Result]], top: int, units: Array | None
) -> dict[str, Any]:
    """The method's figures with strangers. `cells[run][stranger]` is summed up in `results[run]`.

    Its worst is the stranger with whom the runs' mean is lowest. `units` are the best responses.
    """
    scores, runs = np.array([[cell.scores for cell in row] for row in cells]), len(results)

    def mean(by_run: Array, high: float, *tail: float) -> Estimate:
        return over_runs(lambda kept: by_run[kept].mean(axis=0), runs, 1, 1, (0, high), *tail)

    def lowest(values: Array, high: float) -> dict[str, Any]:
        index, estimate = lowest_of(lambda i, tail: mean(values[:, i], high, tail), len(cells[0]))
        column = [row[index] for row in cells]
        totals = {
            key: sum(getattr(cell, key) for cell in column) for key in ("games", "truncations")
        }
        return {"against": column[0].against} | totals | estimate._asdict()

    overall = mean(np.array([result.scores for result in results]), top)
    entry = summed_entry(f"mean of {runs} runs", overall, results) | {"lowest": lowest(scores, top)}
    if units is not None:
        shares, high = scores / units[:, None], float(top / units.min())
        entry["share"] = mean(np.array(list(map(interquartile_rows, shares))), high)._asdict()
        entry["lowest_share"] = lowest(shares, high)
    return entry


def cross_play_entries(matrix: Sequence[Sequence[Result]], top: int) -> list[dict[str, Any]]:
    """The seeds' mean with themselves, their mean with each other, and the gap between the two."""
    scores, runs = np.array([[cell.scores for cell in row] for row in matrix]), len(matrix)

    def alone(kept: Array) -> Array:
        return np.asarray(scores[kept, kept].mean(axis=0))

    def mixed(kept: Array) -> Array:
        return np.asarray(scores[np.ix_(kept, kept)][kept[:, None] != kept].mean(axis=0))

    own = [row[index] for index, row in enumerate(matrix)]
    others = [cell for i, row in enumerate(matrix) for j, cell in enumerate(row) if i != j]
    figures = [
        ("self-play", alone, 1, 0, own),
        ("cross-play", mixed, 2, 0, others),
        ("gap", lambda kept: alone(kept) - mixed(kept), 2, -top, own + others),
    ]
    return [
        summed_entry(
            f"{name} of {runs} runs",
            over_runs(by_game, runs, fewest, own[0].rotations, (low, top)),
            cells,
        )
        for name, by_game, fewest, low, cells in figures
    ]
