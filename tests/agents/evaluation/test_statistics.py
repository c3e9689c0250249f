import numpy as np
import pytest
from scipy import stats

from rainbow_agents.evaluation.statistics import (
    ELO,
    bradley_terry,
    interquartile_mean,
    interquartile_rows,
    lowest_of,
    mean_estimate,
    over_runs,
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


@pytest.mark.parametrize("spread", [0, 0.1])
def test_the_middle_and_the_worst_of_many_partners_have_honest_intervals(spread):
    rng, chances = np.random.default_rng(4), 0.4 + np.linspace(0, spread, 8)[:, None]
    samples = [rng.binomial(7, chances + rng.uniform(-0.1, 0.1, 80)) for _ in range(200)]
    middles = [mean_estimate(interquartile_rows(each), 1, 0, 7) for each in samples]
    assert 0.91 < coverage(middles, 7 * chances.mean()) < 0.995
    worst = [
        lowest_of(lambda row, tail, s=s: mean_estimate(s[row], 1, 0, 7, tail), 8)[1]
        for s in samples
    ]
    assert coverage(worst, 2.8) > 0.93


def test_three_runs_give_an_honest_interval():
    rng = np.random.default_rng(5)
    samples = [rng.normal(rng.normal(3, 0.2, (3, 1)), 0.5, (3, 400)) for _ in range(300)]
    estimates = [
        over_runs(lambda kept, s=s: s[kept].mean(axis=0), 3, 1, 1, (0, 7)) for s in samples
    ]
    assert 0.92 < coverage(estimates, 3) < 0.99


def test_ratings_have_width_when_every_deal_ends_alike():
    one_of_two = np.ones((2, 2, 50))
    for mean, (low, high) in bradley_terry(one_of_two, one_of_two, 2):
        assert low + 10 < mean == 0 < high - 10
