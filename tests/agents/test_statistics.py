import numpy as np
import pytest
from scipy import stats

from rainbow_agents.evaluation.statistics import (
    ELO,
    bradley_terry,
    interquartile_mean,
    mean_estimate,
    rate_estimate,
)

TRIALS = 1000


def coverage(estimates, truth):
    return np.mean([low <= truth <= high for _, (low, high) in estimates])


def test_one_game_a_deal_gives_students_interval():
    scores = np.array([2, 3, 3, 4, 2, 5, 3])
    expected = stats.ttest_1samp(scores, 0).confidence_interval()
    assert mean_estimate(scores, 1, 0, 7).ci95 == pytest.approx(tuple(expected))


def test_one_game_a_deal_gives_about_wilsons_interval():
    wins = np.arange(1000) < 30
    expected = stats.binomtest(30, 1000).proportion_ci(method="wilson")
    assert rate_estimate(wins, 1).ci95 == pytest.approx(tuple(expected), abs=1e-4)


def test_intervals_cover_the_truth_when_a_deals_rotations_are_alike():
    rng = np.random.default_rng(0)
    samples = [rng.binomial(7, rng.uniform(0.1, 0.7, 60).repeat(4)) for _ in range(TRIALS)]
    assert 0.93 < coverage([mean_estimate(s, 4, 0, 7) for s in samples], 2.8) < 0.97
    assert coverage([mean_estimate(s, 1, 0, 7) for s in samples], 2.8) < 0.88


@pytest.mark.parametrize("rate", [0.03, 0.4])
def test_win_rate_intervals_cover_the_truth(rate):
    rng = np.random.default_rng(1)
    chances = (rng.beta(2 * rate, 2 - 2 * rate, 200).repeat(4) for _ in range(TRIALS))
    estimates = [rate_estimate(rng.random(800) < chance, 4) for chance in chances]
    assert 0.93 < coverage(estimates, rate) < 0.975


def test_results_without_spread_still_have_width():
    assert rate_estimate(np.zeros(400), 4).ci95 == pytest.approx((0, 0.037), abs=1e-3)
    low, high = mean_estimate(np.full(10, 3), 1, 0, 7).ci95
    assert low < 2.5 < 3.5 < high
    assert mean_estimate(np.array([3]), 1, 0, 7).ci95 == (0, 7)


def test_the_interquartile_mean_ignores_a_collapsed_run():
    rng = np.random.default_rng(2)
    scores = rng.normal(
        np.array([[0.0], [3.0], [3.1], [3.2], [3.1], [3.3], [3.0], [3.1]]), 0.1, (8, 200)
    )
    mean, (low, high) = interquartile_mean(scores, 1)
    assert mean == pytest.approx(3.075, abs=0.02)
    assert low < mean < high < 3.3


@pytest.mark.parametrize("players", [2, 4])
def test_ratings_recover_the_strengths_that_made_the_games(players):
    strengths = np.exp([-0.7, 0.0, 0.7])
    chances = strengths[:, None] / (strengths[:, None] + (players - 1) * strengths)
    wins = np.random.default_rng(3).binomial(players, chances[..., None], (3, 3, 2000))
    ratings = bradley_terry(wins, players - wins, players)
    for (mean, (low, high)), truth in zip(ratings, ELO * np.log(strengths), strict=True):
        assert mean == pytest.approx(truth, abs=6)
        assert 1 < high - low < 15


def test_a_last_deal_with_fewer_rotations_does_not_narrow_an_interval():
    one_winner_a_deal = np.arange(4000) % 7 == 0
    whole, ragged = (rate_estimate(one_winner_a_deal[:games], 7).ci95 for games in (3997, 4000))
    assert ragged == pytest.approx(whole, abs=1e-3)
