"""What an evaluation reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from rainbow_agents.evaluation.matches import Match, Outcome
from rainbow_agents.evaluation.statistics import (
    Estimate,
    interquartile_mean,
    mean_estimate,
    score_estimate,
)
from rainbow_envs.core.record import Array
from rainbow_envs.core.replay import Replay
from rainbow_envs.support.errors import InputError
from rainbow_envs.text.counts import ReplyCounts


@dataclass(frozen=True)
class Result:
    """One policy at one kind of table. Truncated games and draws count, with the score they had."""

    policy: str
    against: str | None  # who holds the other seats; `None` if the policy holds them all
    games: int
    deals: int
    rotations: int  # games a deal
    mean: float
    ci95: tuple[float, float]
    histogram: list[int]  # games with each score from 0
    truncations: int
    draws: int
    seconds_per_move: float  # per action, with games batched
    cheating: bool
    differences: list[dict[str, Any]] = field(default_factory=list)  # this less each other policy
    rating: dict[str, Any] | None = None  # in a round robin, unless the policy is unrated
    scores: Array = field(default_factory=lambda: np.zeros(0), repr=False, compare=False)
    undecided: Array = field(default_factory=lambda: np.zeros(0), repr=False, compare=False)
    best: Replay | None = field(default=None, repr=False, compare=False)
    worst: Replay | None = field(default=None, repr=False, compare=False)
    truncated: Array = field(default_factory=lambda: np.zeros(0), repr=False, compare=False)
    house_rules: dict[str, str] = field(default_factory=dict)  # a label for each replaced power
    replies: ReplyCounts | None = None  # if the policy is a `TextPolicy`
    others_replies: ReplyCounts | None = None  # if `against` is one

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON values."""
        values = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.repr}
        return values | _replies_entries([self])


@dataclass(frozen=True)
class TableResults:
    """One table of a suite, with `results` from the best mean to the worst."""

    game: str
    options: dict[str, Any]
    standard: bool  # false if the deals, options or rules are not the suite's own
    results: Sequence[Result]
    entered: list[str]  # the caller's policies; the rest are the ladder
    skipped: list[str]  # why some of the caller's policies could not sit here


def _replies_entries(results: Sequence[Result]) -> dict[str, Any]:
    entries = {}
    for name in ("replies", "others_replies"):
        counted = [counts for result in results if (counts := getattr(result, name))]
        entries[name] = sum(counted, ReplyCounts()).to_dict() if counted else None
    return entries


def result_of(match: Match, outcome: Outcome) -> Result:
    estimate = score_estimate(outcome.scores, match.rotations, match.spec.best_score(match.options))
    sides = (sum(side, ReplyCounts()) for side in (outcome.replies[:1], outcome.replies[1:]))
    replies, others_replies = (side if side.moves else None for side in sides)
    return Result(
        policy=match.player.name,
        against=match.others.name if match.others else None,
        games=match.games,
        deals=-(-match.games // match.rotations),
        rotations=match.rotations,
        **estimate._asdict(),
        histogram=np.bincount(outcome.scores, minlength=match.spec.max_score + 1).tolist(),
        truncations=int(outcome.truncated.sum()),
        draws=int(outcome.drawn.sum()),
        seconds_per_move=outcome.seconds / max(outcome.decisions, 1),
        cheating=any(getattr(player.policy, "cheats", False) for player in match.players),
        scores=outcome.scores,
        undecided=outcome.truncated | outcome.drawn,
        best=outcome.best,
        worst=outcome.worst,
        truncated=outcome.truncated,
        house_rules=match.house_rules,
        replies=replies,
        others_replies=others_replies,
    )


def add_differences(results: Sequence[Result]) -> None:
    """Compare results game by game. They were played on the same deals, in the same seats."""
    for result in results:
        top = len(result.histogram) - 1
        for other in results:
            if other is not result:
                gap = mean_estimate(result.scores - other.scores, result.rotations, -top, top)
                entry = {"policy": other.policy, **gap._asdict()}
                entry["truncations"] = int((result.truncated | other.truncated).sum())
                result.differences.append(entry)


def aggregate(results: list[Result]) -> Estimate:
    """The interquartile mean of one evaluation's results, taken as training seeds of one method."""
    if len(results) < 2 or len({(result.games, result.deals) for result in results}) > 1:
        raise InputError("aggregating needs two or more policies, played on the same deals")
    if any(result.house_rules != results[0].house_rules for result in results):
        raise InputError("these results were played under different house rules")
    return interquartile_mean(np.array([r.scores for r in results]), results[0].rotations)


def aggregate_entry(results: list[Result]) -> dict[str, Any]:
    """`aggregate` as JSON values, with the totals that a reader needs beside it."""
    return summed_entry(f"interquartile mean of {len(results)} runs", aggregate(results), results)


def summed_entry(name: str, estimate: Estimate, results: Sequence[Result]) -> dict[str, Any]:
    return {
        "policy": f"{name} (cheating)" if any(result.cheating for result in results) else name,
        "games": sum(result.games for result in results),
        **estimate._asdict(),
        "truncations": sum(result.truncations for result in results),
        "draws": sum(result.draws for result in results),
        "house_rules": results[0].house_rules,
        **_replies_entries(results),
    }
