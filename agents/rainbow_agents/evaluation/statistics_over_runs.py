"""Statistics over runs, as Agarwal et al. (2021) recommend them."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from rainbow_agents.evaluation.statistics import (
    RESAMPLES,
    Estimate,
    by_deal,
    middle_95,
    redrawn,
)
from rainbow_envs.core.record import Array

MAX_POINTS = 200


def probability_of_beating(ours: Array, theirs: Array, rotations: int) -> Estimate:
    """That a run of one method outscores a run of another, from `scores[run, game]` of each.

    A tie counts half. The bootstrap redraws each method's runs, and for both the deals they share.
    """
    sums = [by_deal(scores, rotations) for scores in (ours, theirs)]
    rng, draws = np.random.default_rng(0), np.empty(RESAMPLES)
    for index in range(RESAMPLES):
        weights = redrawn(sums[0].shape[1], rng)
        draws[index] = _share_ahead(*(rng.choice(each @ weights, len(each)) for each in sums))
    return Estimate(_share_ahead(*(each.sum(axis=1) for each in sums)), middle_95(draws))


def _share_ahead(ours: Array, theirs: Array) -> float:
    return float(np.sign(ours[:, None] - theirs).mean() + 1) / 2


def mean_curve(curves: Sequence[Array]) -> list[tuple[int, Estimate]]:
    """The interquartile mean of curves with rows of steps and score, where all of them have one."""
    first, last = max(curve[0, 0] for curve in curves), min(curve[-1, 0] for curve in curves)
    steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    steps = steps[(first <= steps) & (steps <= last)]
    if len(steps) > MAX_POINTS:
        steps = np.linspace(first, last, MAX_POINTS).round()
    scores = np.array([np.interp(steps, *curve.T) for curve in curves])
    picks = np.random.default_rng(0).integers(len(curves), size=(len(curves), RESAMPLES))
    return [
        (int(step), Estimate(float(_middle(column)), middle_95(_middle(column[picks]))))
        for step, column in zip(steps, scores.T, strict=True)
    ]


def _middle(scores: Array) -> Array:
    return np.asarray(stats.trim_mean(scores, 0.25))
