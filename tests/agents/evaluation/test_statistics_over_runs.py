"""The statistics over runs, beside reference implementations."""

import numpy as np
import pytest
from scipy import stats

from rainbow_agents.evaluation.statistics import (
    MAX_POINTS,
    interquartile_mean,
    mean_curve,
    probability_of_beating,
)

ONE = np.array([31, 35, 28, 40, 33, 36, 29, 38, 34, 52, 33, 30.0])
OTHER = np.array([30, 27, 33, 26, 35, 29, 31, 12, 28, 32.0])


def on_every_deal(runs):
    return np.repeat(runs[:, None], 8, axis=1)


def test_the_figures_are_rliables():
    """From rliable 1.2.0's `get_interval_estimates`, which has no deals to redraw."""
    score = interquartile_mean(on_every_deal(ONE), 1)
    assert score.mean == pytest.approx(33.66666667)  # of `aggregate_iqm`
    assert score.ci95 == pytest.approx((31.0, 37.17), abs=0.4)
    chance = probability_of_beating(on_every_deal(ONE), on_every_deal(OTHER), 1)
    assert chance.mean == pytest.approx(0.79583333)  # of `probability_of_improvement`
    assert chance.ci95 == pytest.approx((0.592, 0.95), abs=0.02)
    (_, half), (_, whole) = mean_curve([np.array([[1, run / 2], [2, run]]) for run in ONE])
    assert (half.mean, whole.mean) == pytest.approx((16.83333333, 33.66666667))
    assert (*half.ci95, *whole.ci95) == pytest.approx((15.5, 18.42, 31.17, 37.0), abs=0.4)


@pytest.mark.parametrize("seed", range(3))
def test_the_probability_is_mann_and_whitneys(seed):
    rng = np.random.default_rng(seed)
    ours, theirs = rng.integers(2, size=(7, 6)), rng.integers(2, size=(4, 6))  # with many ties
    expected = stats.mannwhitneyu(ours.sum(axis=1), theirs.sum(axis=1)).statistic / 28
    assert probability_of_beating(ours, theirs, 2).mean == pytest.approx(expected)
    assert probability_of_beating(theirs, ours, 2).mean == pytest.approx(1 - expected)


def test_luck_widens_the_probabilitys_interval_unless_both_methods_share_it():
    luck, more = np.random.default_rng(0).integers(5, size=(2, 1, 200))
    ahead = luck + (np.arange(200) % 10 == 0)
    assert probability_of_beating(ahead, luck, 1).ci95 == (1, 1)
    assert probability_of_beating(ahead, more, 1).ci95 == (0, 1)


def test_a_curve_is_never_extended_past_a_run():
    short, long = np.array([[10, 1], [30, 3]]), np.array([[0, 0], [20, 4], [40, 8]])
    curve = [(steps, at.mean) for steps, at in mean_curve([short, long])]
    assert curve == [(10, 1.5), (20, 3), (30, 4.5)]
    assert mean_curve([short, np.array([[31, 0], [32, 0]])]) == []


def test_a_long_curve_is_thinned():
    curve = mean_curve([np.arange(5000)[:, None] * [1, 1]])
    assert (len(curve), curve[-1][0], curve[-1][1].mean) == (MAX_POINTS, 4999, 4999)
