"""Figures for a method, from several training seeds of it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from rainbow_agents.evaluation.figures import Figure
from rainbow_agents.evaluation.results import Result, named_figure
from rainbow_agents.evaluation.statistics import TAIL, Estimate, over_runs
from rainbow_agents.policies.network import policy_file
from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import normalized
from rainbow_envs.support.errors import InputError


def refuse_repeated_runs(runs: Iterable[object]) -> None:
    seen = set()
    for run in runs:
        if (identity := _identity(run)) in seen:
            raise InputError(f"{run} is named twice, which would narrow the interval; name it once")
        seen.add(identity)


def _identity(run: object) -> object:
    if not isinstance(run, str | os.PathLike):
        return id(run)
    path = os.path.expanduser(run)  # noqa: PTH111 - unlike Path's methods, these never raise
    return policy_file(Path(path).resolve()) if os.path.exists(path) else normalized(path)  # noqa: PTH110


def mean_of_runs(scores: Array, high: float, tail: float = TAIL, rotations: int = 1) -> Estimate:
    """From `scores[run, game]`, which lie between 0 and `high`."""
    return over_runs(
        lambda kept: scores[kept].mean(axis=0), len(scores), 1, rotations, (0, high), tail
    )


def cross_play_figures(matrix: Sequence[Sequence[Result]], top: int) -> list[Figure]:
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
        named_figure(
            f"{name} of {runs} runs",
            cells,
            over_runs(by_game, runs, fewest, own[0].rotations, (low, top)),
            against=None,
        )
        for name, by_game, fewest, low, cells in figures
    ]
