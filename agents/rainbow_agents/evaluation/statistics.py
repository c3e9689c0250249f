"""95% intervals. The rotations of a deal are not independent, so the deal is the unit.

Interquartile means and probabilities over runs are as Agarwal et al. (2021) recommend them.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from rainbow_envs.core.record import Array

RESAMPLES = 2000
MAX_POINTS = 200  # of a learning curve
TAIL = 0.025  # the chance of a miss on each side
ELO = 400 / np.log(10)
_PRIOR = 1e-2  # keeps the rating of a policy that never wins finite


class Estimate(NamedTuple):
    mean: float
    ci95: tuple[float, float]


Curve = list[tuple[int, Estimate]]  # by steps of training


def by_deal(values: Array, rotations: int) -> Array:
    """Sums over each deal's rotations, on the last axis. The last deal may have fewer."""
    starts = np.arange(0, values.shape[-1], rotations)
    return np.add.reduceat(values.astype(np.float64), starts, axis=-1)


def _standard_error(values: Array, rotations: int) -> tuple[float, int]:
    residuals = by_deal(values - values.mean(), rotations)
    deals, whole = len(residuals), residuals[: len(values) // rotations]
    if len(whole) and np.ptp(whole) < 1e-9:  # a last deal with fewer rotations is no real spread
        return 0.0, deals
    return float(np.sqrt((residuals**2).sum() * deals / max(deals - 1, 1))) / len(values), deals


def mean_estimate(
    values: Array, rotations: int, low: float, high: float, tail: float = TAIL
) -> Estimate:
    """Student's interval for the mean of values from `low` to `high`."""
    mean = float(values.mean())
    error, deals = _standard_error(values, rotations)
    if deals == 1:
        return Estimate(mean, (low, high))
    if error < 1e-12:  # no spread was seen, which only bounds how often another result comes
        unseen = 1 - tail ** (1 / deals)
        return Estimate(mean, (mean - unseen * (mean - low), mean + unseen * (high - mean)))
    reach = float(stats.t.ppf(1 - tail, deals - 1)) * error
    return Estimate(mean, (max(mean - reach, low), min(mean + reach, high)))


def rate_estimate(hits: Array, rotations: int, tail: float = TAIL) -> Estimate:
    """Wilson's interval, for as many independent games as would give the spread between deals."""
    rate = float(hits.mean())
    error, deals = _standard_error(hits, rotations)
    games = rate * (1 - rate) / error**2 if error > 1e-12 else deals
    weight = float(stats.norm.ppf(1 - tail)) ** 2 / games
    middle = (rate + weight / 2) / (1 + weight)
    reach = float(np.sqrt(weight * (rate * (1 - rate) + weight / 4))) / (1 + weight)
    return Estimate(rate, (max(min(middle - reach, rate), 0), min(max(middle + reach, rate), 1)))


def score_estimate(scores: Array, rotations: int, best: int, tail: float = TAIL) -> Estimate:
    """Of whole scores from 0 to `best`, which are wins if that is 1."""
    if best == 1:
        return rate_estimate(scores, rotations, tail)
    return mean_estimate(scores, rotations, 0, best, tail)


def interquartile_rows(values: Array) -> Array:
    """The mean of the middle half of the rows by their means, for each deal of `[row, deal]`."""
    cut = len(values) // 4
    middle = np.argsort(values.mean(axis=1), kind="stable")[cut : len(values) - cut]
    return np.asarray(values[middle].mean(axis=0))


def lowest_of(estimate: Callable[[int, float], Estimate], rows: int) -> tuple[list[int], Estimate]:
    """Which rows have the lowest mean, and that mean, from `estimate(row, tail)`.

    The row that looks lowest may only have been unlucky, so the upper end allows for their number.
    """
    each = [estimate(row, TAIL) for row in range(rows)]
    means = np.array([mean for mean, _ in each])
    tied = [row for row in means.argsort(kind="stable").tolist() if means[row] < means.min() + 1e-9]
    high = min(estimate(row, TAIL / rows).ci95[1] for row in range(rows))
    return tied, Estimate(each[tied[0]].mean, (min(low for _, (low, _) in each), high))


def over_runs(
    by_game: Callable[[Array], Array],
    runs: int,
    fewest: int,
    rotations: int,
    bounds: tuple[float, float],
    tail: float = TAIL,
) -> Estimate:
    """The mean of `by_game(indices of runs)`, which needs `fewest` runs, as a method's figure.

    Student's interval, from the jackknife over runs and the spread between deals. Unlike a
    bootstrap, it is not too narrow for three runs.
    """
    every = np.arange(runs)
    mean, (low, high) = mean_estimate(by_game(every), rotations, *bounds, tail)
    if runs <= fewest:
        return Estimate(mean, bounds)
    without = [by_game(np.delete(every, run)).mean() for run in every]
    reach = float(stats.t.ppf(1 - tail, runs - 1) * np.sqrt((runs - 1) * np.var(without)))
    low, high = mean - np.hypot(reach, mean - low), mean + np.hypot(reach, high - mean)
    return Estimate(mean, (float(max(low, bounds[0])), float(min(high, bounds[1]))))


def interquartile_mean(scores: Array, rotations: int) -> Estimate:
    """Over runs, from `scores[run, game]`. The bootstrap redraws both the runs and the deals."""
    sums, counts = by_deal(scores, rotations), by_deal(np.ones(scores.shape[1]), rotations)
    rng = np.random.default_rng(0)
    draws = np.empty((RESAMPLES, len(scores)))
    for draw in draws:
        weights = _redrawn(len(counts), rng)
        draw[:] = rng.choice(sums @ weights / (counts @ weights), len(scores))
    return _middle_half(scores.mean(axis=1), draws.T)


def _middle_half(means: Array, draws: Array) -> Estimate:
    """From `means[run]`, and `draws[run, bootstrap sample]` of them."""
    middles = np.asarray(stats.trim_mean(draws, 0.25))
    return Estimate(float(stats.trim_mean(means, 0.25)), _middle_95(middles))


def mean_curve(curves: Sequence[Array]) -> Curve:
    """The interquartile mean of curves with rows of steps and score, where all of them have one."""
    first, last = max(curve[0, 0] for curve in curves), min(curve[-1, 0] for curve in curves)
    steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    steps = steps[(first <= steps) & (steps <= last)]
    if len(steps) > MAX_POINTS:
        steps = np.linspace(first, last, MAX_POINTS).round()
    scores = np.array([np.interp(steps, *curve.T) for curve in curves])
    picks = np.random.default_rng(0).integers(len(curves), size=(len(curves), RESAMPLES))
    return [(int(n), _middle_half(at, at[picks])) for n, at in zip(steps, scores.T, strict=True)]


def probability_of_beating(ours: Array, theirs: Array, rotations: int) -> Estimate:
    """That a run of one method outscores a run of another, from `scores[run, game]` of each.

    A tie counts half. The bootstrap redraws each method's runs, and for both the deals they share.
    """
    sums = [by_deal(scores, rotations) for scores in (ours, theirs)]
    rng, draws = np.random.default_rng(0), np.empty(RESAMPLES)
    for index in range(RESAMPLES):
        weights = _redrawn(sums[0].shape[1], rng)
        draws[index] = _share_ahead(*(rng.choice(each @ weights, len(each)) for each in sums))
    return Estimate(_share_ahead(*(each.sum(axis=1) for each in sums)), _middle_95(draws))


def _share_ahead(ours: Array, theirs: Array) -> float:
    return float(np.sign(ours[:, None] - theirs).mean() + 1) / 2


def bradley_terry(wins: Array, losses: Array, players: int) -> list[Estimate]:
    """Elo-scale ratings that average 0, from `wins[one, table, deal]` and `losses` alike.

    A seat wins in proportion to its strength, so one seat's odds against a table are the ratio of
    their strengths over the number of rivals.
    """

    def fit(won: Array, lost: Array) -> Array:
        def loss(strength: Array) -> tuple[float, Array]:
            log_odds = strength[:, None] - strength - np.log(players - 1)
            fits = won * special.log_expit(log_odds) + lost * special.log_expit(-log_odds)
            excess = (won + lost) * special.expit(log_odds) - won
            slope = excess.sum(axis=1) - excess.sum(axis=0)
            return float(_PRIOR * strength @ strength - fits.sum()), slope + 2 * _PRIOR * strength

        strength = optimize.minimize(loss, np.zeros(len(won)), jac=True).x
        return np.asarray(ELO * (strength - strength.mean()))

    deals, games = wins.shape[2], wins + losses
    rates = (wins / games)[..., : max(deals - 1, 1)]  # the last deal may have fewer rotations
    is_flat, rate = np.ptp(rates, axis=2) < 1e-9, rates[..., 0]
    rng, doubts = np.random.default_rng(0), np.random.default_rng(1)
    draws = np.empty((RESAMPLES // 4, len(wins)))
    for draw in draws:
        weights = _redrawn(deals, rng)
        # Redrawing deals that all ended alike shows no doubt, so such a cell draws its rate.
        doubted = doubts.beta(deals * rate + 0.5, deals * (1 - rate) + 0.5) * (games @ weights)
        won = np.where(is_flat, doubted, wins @ weights)
        draw[:] = fit(won, games @ weights - won)
    ratings = fit(wins.sum(axis=2), losses.sum(axis=2)).tolist()
    intervals = map(_middle_95, draws.T)
    return [
        Estimate(rating, (min(low, rating), max(high, rating)))
        for rating, (low, high) in zip(ratings, intervals, strict=True)
    ]


def _redrawn(deals: int, rng: np.random.Generator) -> Array:
    """How often each deal comes up in one bootstrap sample."""
    return np.bincount(rng.integers(deals, size=deals), minlength=deals)


def _middle_95(draws: Array) -> tuple[float, float]:
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return low, high
