"""Playing every run of every method on the same deals, and what follows from that."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.evaluation.evaluate import deals_of, matches_of, players_from, rows_of_results
from rainbow_agents.evaluation.figures import Figure
from rainbow_agents.evaluation.results import Result, aggregate, figure_of, named_figure
from rainbow_agents.evaluation.runners import Runner
from rainbow_agents.evaluation.statistics import (
    Curve,
    Estimate,
    mean_curve,
    probability_of_beating,
)
from rainbow_agents.loading import ladder
from rainbow_agents.reports.tables import seats_of
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.spec import GameSpec
from rainbow_training.comparing.runs import learning_curve, runs_of

ENOUGH_RUNS = 10
_GAMES_TO_TELL_A_COPY = 100


class Comparison(NamedTuple):
    spec: GameSpec
    setting: str  # all that another comparison must share with this one
    methods: list[Figure]  # each with its `runs`, and how often it `beats` each later one
    curves: dict[str, Curve]  # by method; empty unless every run has one


def compare(
    spec: GameSpec,
    options: BaseOptions,
    groups: Mapping[str, Any],
    against: Any,
    games: int,
    seed: int,
    runner: Runner,
) -> Comparison:
    """`groups` has each method's runs by its name."""
    built_ins = ladder(spec, options.num_players)
    runs = {name: runs_of(name, given, built_ins) for name, given in groups.items()}
    curves = {name: _curve(name, own) for name, own in runs.items()}  # refuses before the games
    matches = [
        matches_of(spec, options, players_from(own, spec, options), against, games, deals_of(seed))
        for own in runs.values()
    ]
    results = rows_of_results(matches, runner, progress=True)
    methods = list(map(_interquartile_mean, runs, results))
    _add_runs(methods, results)
    return Comparison(spec, _setting(spec, options, methods[0], f"seed {seed}"), methods, curves)


def _setting(spec: GameSpec, options: BaseOptions, first: Figure, deals: str) -> str:
    usual = all_options(spec.options_type.from_dict({"num_players": options.num_players}))
    parts = [
        f"{spec.title} v{spec.version}, {options.num_players} players",
        *(f"{key}={value}" for key, value in all_options(options).items() if value != usual[key]),
        seats_of(first),
        f"{first['deals']:,} deals of {deals}",
    ]
    return ", ".join(parts)


def _curve(name: str, runs: list[Any]) -> Curve:
    found = [curve for curve in map(learning_curve, runs) if curve is not None]
    curve = mean_curve(found) if len(found) == len(runs) else []
    if found and not curve:
        why = "cover no common steps" if len(found) == len(runs) else "do not all have one"
        warnings.warn(f"{name} gets no learning curve: its runs {why}", stacklevel=1)
    return curve


def _interquartile_mean(name: str, runs: list[Result]) -> Figure:
    middle = sorted(runs, key=lambda run: run.mean)[len(runs) // 2]
    score = aggregate(runs) if len(runs) > 1 else None
    if score is None or score.ci95[0] == score.ci95[1]:  # a bootstrap is blind to what it never saw
        score = Estimate(middle.mean, middle.ci95)
    return named_figure(name, runs, score)


def _add_runs(methods: Sequence[Figure], results: Sequence[Sequence[Result]]) -> None:
    pairs = list(zip(methods, results, strict=True))
    for method, runs in pairs:
        method["runs"], method["beats"] = [figure_of([run]) for run in runs], []
        _warn_of_copies(method["policy"], runs)
    for (method, ours), (other, theirs) in combinations(pairs, 2):
        scores = (np.array([run.scores for run in runs]) for runs in (ours, theirs))
        chance = probability_of_beating(next(scores), next(scores), ours[0].rotations)
        method["beats"].append(figure_of([*ours, *theirs], chance, policy=other["policy"]))


def _warn_of_copies(name: str, runs: Sequence[Result]) -> None:
    for one, other in combinations(runs, 2):
        could_differ = one.games >= _GAMES_TO_TELL_A_COPY and np.ptp(one.scores) > 0
        if could_differ and np.array_equal(one.scores, other.scores):
            alike = f"{one.policy} and {other.policy} scored alike in every game"
            warnings.warn(f"{alike}; a copy of a run narrows the interval of {name}", stacklevel=1)
