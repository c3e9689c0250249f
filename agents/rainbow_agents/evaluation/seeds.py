"""Figures for a method, from several training seeds of it."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from rainbow_agents.evaluation.figures import Figure
from rainbow_agents.evaluation.results import Result, aggregate, named_figure
from rainbow_agents.evaluation.statistics import TAIL, Estimate, over_runs
from rainbow_agents.policies.names import exists, policy_file, run_holding, split_budget
from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import normalized
from rainbow_envs.support.errors import InputError

ENOUGH_RUNS = 10
FEW_RUNS = (
    f"With fewer than {ENOUGH_RUNS} runs, a bootstrap over them gives too narrow an interval."
)
ONE_RUN = "A single run's interval covers only the deals."
_GAMES_TO_TELL_A_COPY = 100


def refuse_repeated_runs(runs: Iterable[object]) -> None:
    seen = set()
    for run in runs:
        if (identity := _identity(run)) in seen:
            raise InputError(f"{run} is named twice, which would narrow the interval; name it once")
        seen.add(identity)


def _identity(run: object) -> object:
    if not isinstance(run, str | os.PathLike):
        return id(run)
    name, budget = split_budget(os.fspath(run))
    place = policy_file(Path(name).expanduser().resolve()) if exists(name) else normalized(name)
    return place, budget


def interquartile_figure(name: str, runs: Sequence[Result]) -> Figure:
    """`aggregate` as a figure, for any number of runs."""
    middle = sorted(runs, key=lambda run: run.mean)[len(runs) // 2]
    score = aggregate(list(runs)) if len(runs) > 1 else None
    if score is None or score.ci95[0] == score.ci95[1]:  # a bootstrap is blind to what it never saw
        score = Estimate(middle.mean, middle.ci95)
    figure = method_figure(name, runs, score)
    if 1 < len(runs) < ENOUGH_RUNS:
        figure["caveats"] += (FEW_RUNS,)
    return figure


def method_figure(name: str, runs: Sequence[Result], estimate: Estimate) -> Figure:
    """With the caveats on taking these results as the seeds of a method."""
    figure = named_figure(name, runs, estimate)
    figure["caveats"] += _dependences(runs) if len(runs) > 1 else (ONE_RUN,)
    return figure


def _dependences(runs: Sequence[Result]) -> tuple[str, ...]:
    """Caveats on results that are not of independent runs."""
    names = [split_budget(run.policy)[0] for run in runs]
    paths = [Path(name).expanduser().resolve() for name in names if exists(name)]
    shared = (
        f"Several policies come from the run {folder.name}, and counting them as runs narrows "
        "their method's interval."
        for folder, count in Counter(map(run_holding, paths)).items()
        if folder and count > 1
    )
    copies = (
        f"{one.policy} and {other.policy} scored alike in every game, and a copy of a run narrows "
        "its method's interval."
        for one, other in combinations(runs, 2)
        if one.games >= _GAMES_TO_TELL_A_COPY
        and np.ptp(one.scores) > 0
        and np.array_equal(one.scores, other.scores)
    )
    return *shared, *copies


def mean_of_runs(
    scores: Array, bounds: tuple[float, float], tail: float = TAIL, rotations: int = 1
) -> Estimate:
    """From `scores[run, game]`, which lie within `bounds`."""
    return over_runs(
        lambda kept: scores[kept].mean(axis=0), len(scores), 1, rotations, bounds, tail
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
    found = []
    for name, by_game, fewest, low, cells in figures:
        estimate = over_runs(by_game, runs, fewest, own[0].rotations, (low, top))
        found.append(named_figure(f"{name} of {runs} runs", cells, estimate, against=None))
        found[-1]["caveats"] += _dependences(own)
    return found
