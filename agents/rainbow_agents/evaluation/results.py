"""What an evaluation reports, and the figures that are made from several results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, cast

import numpy as np

from rainbow_agents.evaluation.figures import Figure
from rainbow_agents.evaluation.matches import Match, Outcome
from rainbow_agents.evaluation.statistics import (
    Estimate,
    interquartile_mean,
    mean_estimate,
    score_estimate,
)
from rainbow_agents.policies.label import caveats_of
from rainbow_envs.core.record import Array
from rainbow_envs.core.replay import Replay
from rainbow_envs.support.errors import InputError
from rainbow_envs.text.counts import ReplyCounts

_REPLIES = ("replies", "others_replies")
_WITH_EACH = ("each", "lowest", "share", "lowest_share")


@dataclass(frozen=True)
class Result:
    """The measured performance of one policy at one kind of table.

    Truncated games and draws count, with the score that they had. A *figure* below is a dict with a
    `mean`, its `ci95`, and the counts and caveats of the games that it rests on.

    Attributes:
        policy: The policy's name.
        against: Who held the other seats, or `None` if the policy held them all.
        games: The number of games played.
        deals: The number of different deals among them, which the interval counts.
        rotations: The games played on each deal, with the policy in another seat each time.
        mean: The mean score: rainbows, or the win rate. On the benchmark's ad-hoc track it is the
            interquartile mean over the partners.
        ci95: The 95% confidence interval of that mean.
        histogram: How many games ended with each score, from 0.
        truncations: How many games `max_cycles` cut short.
        draws: How many games were drawn.
        seconds_per_move: The policy's own time for each action, with games batched. Threads that
            share an evaluation slow each other, so compare policies with `workers=1`.
        cheating: Whether any policy at the table saw hidden cards.
        differences: A figure for its paired lead over each other policy of the evaluation.
        rating: A figure for its Bradley-Terry rating in a round robin, or `None`.
        scores: The score of each game. On a track of held-out players, there is one for each deal.
        undecided: Whether each game was truncated or drawn.
        best: The `Replay` of its best game, with `keep_replays=True`.
        worst: The `Replay` of its worst game, with `keep_replays=True`.
        truncated: Whether each game was truncated.
        house_rules: A label for each Magic Power that was replaced.
        replies: The counts of refused replies and fallback moves, if the policy is a `TextPolicy`.
        others_replies: The same counts for the other seats.
        caveats: All that a reader of `mean` must be told, in sentences.
        each: A figure for its score with each held-out player, on a track that has them.
        lowest: The worst of those figures.
        share: A figure like `mean`, on a scale where the best known policy has 1. In suite 3,
            `random` has 0, and in suite 2 a score of 0 does.
        lowest_share: The worst of those shares.
    """

    policy: str
    against: str | None
    games: int
    deals: int
    rotations: int
    mean: float
    ci95: tuple[float, float]
    histogram: list[int]
    truncations: int
    draws: int
    seconds_per_move: float
    cheating: bool
    differences: list[Figure] = field(default_factory=list)
    rating: Figure | None = None
    scores: Array = field(default_factory=lambda: np.zeros(0), repr=False, compare=False)
    undecided: Array = field(default_factory=lambda: np.zeros(0), repr=False, compare=False)
    best: Replay | None = field(default=None, repr=False, compare=False)
    worst: Replay | None = field(default=None, repr=False, compare=False)
    truncated: Array = field(default_factory=lambda: np.zeros(0), repr=False, compare=False)
    house_rules: dict[str, str] = field(default_factory=dict)
    replies: ReplyCounts | None = None
    others_replies: ReplyCounts | None = None
    caveats: tuple[str, ...] = ()
    each: Sequence[Figure] = ()
    lowest: Figure | None = None
    share: Figure | None = None
    lowest_share: Figure | None = None

    def to_dict(self) -> Figure:
        """The figures as JSON values."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        values = {k: v for k, v in values.items() if v or self.each or k not in _WITH_EACH}
        replies = {name: values[name] and values[name].to_dict() for name in _REPLIES}
        return cast(Figure, values | replies)


@dataclass(frozen=True)
class TableResults:
    """What `benchmark` returns for one track of a suite, at one number of players.

    Attributes:
        game: The game's id.
        options: The options that it was played with.
        standard: Whether the deals, options and rules were the suite's own.
        results: A `Result` for each policy, from the best mean to the worst.
        entered: The names of your policies. The rest are the built-in baselines of the ladder.
        skipped: Why some of your policies could not play at this table.
        track: `"ladder"`, `"self-play"`, `"ad-hoc"`, `"teamwork"`, `"rivals"` or `"memory"`.
        seeds: The figures over all your policies, with `aggregate=True`.
        cross_play: The cross-play matrix of those seeds in self-play, or on another track of
            suite 2 that of the held-out players.
        suite: The suite's number.
    """

    game: str
    options: dict[str, Any]
    standard: bool
    results: Sequence[Result]
    entered: list[str]
    skipped: list[str]
    track: str = "ladder"
    seeds: Sequence[Figure] = ()
    cross_play: dict[str, Any] | None = None
    suite: int = 1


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
        caveats=tuple(dict.fromkeys(_caveats(match, outcome))),
    )


def _caveats(match: Match, outcome: Outcome) -> Iterator[str]:
    """They hold no counts of games, so they stay true of any figure made from this result."""
    yield from match.caveats
    if match.house_rules:
        yield house_rules_caveat(match.house_rules)
    for name, policy in match.players:
        yield from (f"{name} {phrase}." for phrase in caveats_of(policy, match.options))
        if getattr(policy, "cheats", False):
            yield f"{name} sees hidden cards."
    if outcome.truncated.any():
        counts = (
            "with the score that it had" if match.spec.cooperative else "as no win for any seat"
        )
        yield f"A truncated game ran into max_cycles, and counts {counts}."
    if outcome.truncated.mean() > 0.5:
        yield "Where most games are truncated, a figure says little about skill."
    if any(side.moves for side in outcome.replies):
        yield "A random move stands in for replies that were unreadable or illegal."


def house_rules_caveat(house_rules: dict[str, str]) -> str:
    replaced = (f"{power} replaced by {label}" for power, label in house_rules.items())
    return f"Played under house rules: {', '.join(replaced)}."


def caveats_in(results: Iterable[Result]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(caveat for result in results for caveat in result.caveats))


def combined(results: Sequence[Result], estimate: Estimate, **changes: Any) -> Result:
    """The first result, with an estimate that rests on them all, and their counts and caveats."""

    def each(name: str) -> list[Any]:
        return [getattr(result, name) for result in results]

    totals: dict[str, Any] = {name: sum(each(name)) for name in ("games", "truncations", "draws")}
    for name in _REPLIES:
        counted = list(filter(None, each(name)))
        totals[name] = sum(counted, ReplyCounts()) if counted else None
    totals["cheating"] = any(each("cheating"))
    totals["caveats"] = caveats_in(results)
    return replace(results[0], **totals | estimate._asdict() | changes)


def figure_of(
    results: Sequence[Result], estimate: Estimate | None = None, **changes: Any
) -> Figure:
    """A figure that rests on these results. Without an estimate, it is the first one's."""
    whole = combined(results, estimate or Estimate(results[0].mean, results[0].ci95), **changes)
    entries = whole.to_dict().items()
    return cast(Figure, {key: value for key, value in entries if key in Figure.__required_keys__})


def named_figure(
    name: str, results: Sequence[Result], estimate: Estimate, **changes: Any
) -> Figure:
    is_fair = not any(result.cheating for result in results)
    return figure_of(results, estimate, policy=name if is_fair else f"{name} (cheating)", **changes)


def add_differences(results: Sequence[Result]) -> None:
    """Compare results game by game. They were played on the same deals, in the same seats."""
    for result in results:
        result.differences[:] = [_lead(result, other) for other in results if other is not result]


def _lead(result: Result, other: Result) -> Figure:
    top, truncated = len(result.histogram) - 1, result.truncated | other.truncated
    gap = mean_estimate(result.scores - other.scores, result.rotations, -top, top)
    drawn = (result.undecided | other.undecided) & ~truncated
    pairs = {"games": result.games, "truncations": int(truncated.sum()), "draws": int(drawn.sum())}
    return figure_of([other, result], gap, **pairs)


def aggregate(results: list[Result]) -> Estimate:
    """The interquartile mean of several training seeds of one method.

    Args:
        results: A `Result` for each of two or more seeds, from one call of `evaluate`.

    Returns:
        The `mean`, and its `ci95` from a bootstrap over the seeds and the deals.
    """
    if len(results) < 2 or len({(result.games, result.deals) for result in results}) > 1:
        raise InputError("aggregating needs two or more policies, played on the same deals")
    if any(result.house_rules != results[0].house_rules for result in results):
        raise InputError("these results were played under different house rules")
    return interquartile_mean(np.array([r.scores for r in results]), results[0].rotations)
