"""95% intervals. The rotations of a deal are not independent, so the deal is the unit."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from rainbow_envs.core.record import Array

RESAMPLES = 2000
ELO = 400 / np.log(10)
_PRIOR = 1e-2  # keeps the rating of a policy that never wins finite


class Estimate(NamedTuple):
    mean: float
    ci95: tuple[float, float]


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


def mean_estimate(values: Array, rotations: int, low: float, high: float) -> Estimate:
    """Student's interval for the mean of values from `low` to `high`."""
    mean = float(values.mean())
    error, deals = _standard_error(values, rotations)
    if deals == 1:
        return Estimate(mean, (low, high))
    if error < 1e-12:  # no spread was seen, which only bounds how often another result comes
        unseen = 1 - 0.025 ** (1 / deals)
        return Estimate(mean, (mean - unseen * (mean - low), mean + unseen * (high - mean)))
    reach = float(stats.t.ppf(0.975, deals - 1)) * error
    return Estimate(mean, (max(mean - reach, low), min(mean + reach, high)))


def rate_estimate(hits: Array, rotations: int) -> Estimate:
    """Wilson's interval, for as many independent games as would give the spread between deals."""
    rate = float(hits.mean())
    error, deals = _standard_error(hits, rotations)
    games = rate * (1 - rate) / error**2 if error > 1e-12 else deals
    weight = float(stats.norm.ppf(0.975)) ** 2 / games
    middle = (rate + weight / 2) / (1 + weight)
    reach = float(np.sqrt(weight * (rate * (1 - rate) + weight / 4))) / (1 + weight)
    return Estimate(rate, (max(min(middle - reach, rate), 0), min(max(middle + reach, rate), 1)))


def interquartile_mean(scores: Array, rotations: int) -> Estimate:
    """Over runs, from `scores[run, game]`. The bootstrap redraws both the runs and the deals."""
    sums, counts = by_deal(scores, rotations), by_deal(np.ones(scores.shape[1]), rotations)
    rng = np.random.default_rng(0)
    draws = np.empty((RESAMPLES, len(scores)))
    for draw in draws:
        weights = redrawn(len(counts), rng)
        draw[:] = rng.choice(sums @ weights / (counts @ weights), len(scores))
    middle = float(stats.trim_mean(scores.mean(axis=1), 0.25))
    return Estimate(middle, middle_95(np.asarray(stats.trim_mean(draws, 0.25, axis=1))))


def bradley_terry(
    wins: Array, losses: Array, players: int, *, rate_tables_apart: bool = False
) -> list[Estimate]:
    """Elo-scale ratings that average 0, from `wins[one, table, deal]` and `losses` alike.

    A seat wins in proportion to its strength, so one seat's odds against a table are the ratio of
    their strengths over the number of rivals. With `rate_tables_apart`, being hard to beat adds
    nothing to a policy's rating: only its own wins do.
    """
    count = len(wins)
    as_seat = np.eye(count, 2 * count if rate_tables_apart else count)
    as_table = np.roll(as_seat, count, axis=1)

    def fit(won: Array, lost: Array) -> Array:
        def loss(strength: Array) -> tuple[float, Array]:
            log_odds = (as_seat @ strength)[:, None] - as_table @ strength - np.log(players - 1)
            fits = won * special.log_expit(log_odds) + lost * special.log_expit(-log_odds)
            excess = (won + lost) * special.expit(log_odds) - won
            slope = excess.sum(axis=1) @ as_seat - excess.sum(axis=0) @ as_table
            return float(_PRIOR * strength @ strength - fits.sum()), slope + 2 * _PRIOR * strength

        strength = as_seat @ optimize.minimize(loss, np.zeros(as_seat.shape[1]), jac=True).x
        return np.asarray(ELO * (strength - strength.mean()))

    rng = np.random.default_rng(0)
    redraws = (redrawn(wins.shape[2], rng) for _ in range(RESAMPLES // 4))
    draws = np.array([fit(wins @ weights, losses @ weights) for weights in redraws])
    ratings = fit(wins.sum(axis=2), losses.sum(axis=2))
    return [Estimate(float(r), middle_95(d)) for r, d in zip(ratings, draws.T, strict=True)]


def redrawn(deals: int, rng: np.random.Generator) -> Array:
    """How often each deal comes up in one bootstrap sample."""
    return np.bincount(rng.integers(deals, size=deals), minlength=deals)


def middle_95(draws: Array) -> tuple[float, float]:
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return low, high
