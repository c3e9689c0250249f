"""Figures for a method, from several training seeds of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rainbow_agents.evaluation.results import Result, summed_entry
from rainbow_agents.evaluation.statistics import over_runs
from rainbow_envs.core.record import Array


def mean_entry(results: Sequence[Result], top: int) -> dict[str, Any]:
    scores, runs = np.array([result.scores for result in results]), len(results)
    rotations = results[0].rotations
    estimate = over_runs(lambda kept: scores[kept].mean(axis=0), runs, 1, rotations, (0, top))
    return summed_entry(f"mean of {runs} runs", estimate, results)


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
