"""Playing every run of every method on the same deals, and what follows from that."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.evaluation.evaluate import evaluate, players_from
from rainbow_agents.evaluation.results import Result, aggregate
from rainbow_agents.evaluation.statistics import Estimate
from rainbow_agents.evaluation.statistics_over_runs import mean_curve, probability_of_beating
from rainbow_agents.loading import ladder
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.errors import InputError
from rainbow_training.comparing.runs import learning_curve, runs_of

_GAMES_TO_TELL_A_COPY = 100


@dataclass(frozen=True)
class Method:
    name: str
    runs: list[Result]
    score: Estimate  # the interquartile mean of the runs' means
    curve: list[tuple[int, Estimate]]  # by steps; empty unless every run has one

    @property
    def scores(self) -> Array:
        return np.array([run.scores for run in self.runs])

    def total(self, count: str) -> int:
        return sum(getattr(run, count) for run in self.runs)


class Contest(NamedTuple):
    method: str
    other: str
    probability: Estimate  # that a run of `method` outscores a run of `other`


@dataclass(frozen=True)
class Comparison:
    spec: GameSpec
    options: BaseOptions
    seed: int
    methods: list[Method]
    contests: list[Contest]


def compared(
    game: str, groups: Mapping[str, Any], options: dict[str, Any], seed: int, **settings: Any
) -> Comparison:
    """`groups` has each method's runs by its name. `settings` go to `evaluate`."""
    spec = find_game(game)
    checked = spec.options_type.from_dict(options)
    built_ins = ladder(spec, checked.num_players)
    runs = {name: runs_of(name, given, built_ins) for name, given in groups.items()}
    if not runs:
        raise InputError("name at least one method to compare")
    curves = {name: _curve(name, own) for name, own in runs.items()}  # refuses before the games
    # A pool's name stands for several runs.
    counts = {name: len(players_from(own, spec, checked)) for name, own in runs.items()}
    everyone = [run for own in runs.values() for run in own]
    results = iter(evaluate(game, everyone, seed=seed, **settings, **options))
    methods = [_method(name, list(islice(results, counts[name])), curves[name]) for name in runs]
    rotations = methods[0].runs[0].rotations
    contests = [
        Contest(one.name, other.name, probability_of_beating(one.scores, other.scores, rotations))
        for one, other in combinations(methods, 2)
    ]
    return Comparison(spec, checked, seed, methods, contests)


def _curve(name: str, runs: list[Any]) -> list[tuple[int, Estimate]]:
    found = [curve for curve in map(learning_curve, runs) if curve is not None]
    curve = mean_curve(found) if len(found) == len(runs) else []
    if found and not curve:
        why = "cover no common steps" if len(found) == len(runs) else "do not all have one"
        warnings.warn(f"{name} gets no learning curve: its runs {why}", stacklevel=1)
    return curve


def _method(name: str, runs: list[Result], curve: list[tuple[int, Estimate]]) -> Method:
    for one, other in combinations(runs, 2):
        could_differ = one.games >= _GAMES_TO_TELL_A_COPY and np.ptp(one.scores) > 0
        if could_differ and np.array_equal(one.scores, other.scores):
            alike = f"{one.policy} and {other.policy} scored alike in every game"
            warnings.warn(f"{alike}; a copy of a run narrows the interval of {name}", stacklevel=1)
    middle = sorted(runs, key=lambda run: run.mean)[len(runs) // 2]
    score = aggregate(runs) if len(runs) > 1 else None
    if score is None or score.ci95[0] == score.ci95[1]:  # a bootstrap is blind to what it never saw
        score = Estimate(middle.mean, middle.ci95)
    cheats = any(run.cheating for run in runs)
    return Method(f"{name} (cheating)" if cheats else name, runs, score, curve)
