"""Playing every run of every method on the same deals, and what follows from that."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.benchmarks.definitions import Suite
from rainbow_agents.benchmarks.suites import seat
from rainbow_agents.benchmarks.tracks import SuiteTable
from rainbow_agents.evaluation.evaluate import deals_of, matches_of, players_from, rows_of_results
from rainbow_agents.evaluation.figures import Figure, deal_count
from rainbow_agents.evaluation.results import Result, TableResults, figure_of
from rainbow_agents.evaluation.runners import Runner
from rainbow_agents.evaluation.seeds import (
    ENOUGH_RUNS,
    FEW_RUNS,
    interquartile_figure,
    method_figure,
)
from rainbow_agents.evaluation.statistics import (
    Curve,
    Estimate,
    mean_curve,
    probability_of_beating,
)
from rainbow_agents.reports.tables import seats_of
from rainbow_agents.reports.track_tables import legend_of
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.spec import GameSpec
from rainbow_training.comparing.runs import learning_curve, runs_of

_OVER_RUNS = "Interquartile means over runs, with 95% intervals that redraw both runs and deals."
_OVER_SEEDS = "Means over runs, with 95% intervals that allow for the luck of both runs and deals."


class Comparison(NamedTuple):
    """Of methods at one table."""

    spec: GameSpec
    setting: str  # all that another comparison must share with this one
    legend: str
    methods: list[Figure]  # each with its `runs`, and how often it `beats` each later one
    curves: dict[str, Curve]  # by method; empty unless every run has one
    track: TableResults | None = None  # in a suite, the first method's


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
    runs = {name: runs_of(given, spec.id) for name, given in groups.items()}
    curves = {name: _curve(name, own) for name, own in runs.items()}  # refuses before the games
    matches = [
        matches_of(spec, options, players_from(own, spec, options), against, games, deals_of(seed))
        for own in runs.values()
    ]
    results = rows_of_results(matches, runner, progress=True)
    methods = list(map(interquartile_figure, runs, results))
    _add_runs(methods, results)
    setting = _setting(spec, options, methods[0], f"seed {seed}")
    return Comparison(spec, setting, _OVER_RUNS, methods, curves)


def compare_on_suite(
    suite: Suite,
    game: str | None,
    players: int | None,
    options: Mapping[str, Any],
    groups: Mapping[str, Any],
    deals: int,
    runner: Runner,
) -> list[Comparison]:
    """One for each track and table, of the methods that have runs which fit it."""
    suite = replace(suite, has_ladder=False)
    places: dict[tuple[int, int, int], dict[str, tuple[SuiteTable, Curve]]] = defaultdict(dict)
    for name, given in groups.items():  # every mistake is refused before the games
        runs = runs_of(given, game)
        paths = {str(run): run for run in runs if isinstance(run, Path)}
        for table in seat(suite, runs, game, players, deals, True, options):
            curve = _curve(name, [paths.get(player.name) for player in table.players])
            places[table.place][name] = table, curve

    comparisons = []
    for place in sorted(places):
        tables, curves = zip(*places[place].values(), strict=True)
        names, spec = list(places[place]), tables[0].spec
        tracks = [table.play(runner, progress=True) for table in tables]
        methods, first = list(map(_on_track, names, tracks)), tracks[0]
        _add_runs(methods, list(map(_as_entered, tracks)))
        setting = _setting(spec, tables[0].options, methods[0], f"suite {suite.number}")
        legend = f"{_OVER_SEEDS} {legend_of(first)}".strip()
        by_name = dict(zip(names, curves, strict=True))
        comparisons.append(
            Comparison(spec, f"{first.track}: {setting}", legend, methods, by_name, first)
        )
    return comparisons


def _as_entered(track: TableResults) -> list[Result]:
    return sorted(track.results, key=lambda result: track.entered.index(result.policy))


def _on_track(name: str, track: TableResults) -> Figure:
    """The figures that `benchmark` gives with `aggregate`, under the method's name."""
    first = track.results[0]
    method = method_figure(name, track.results, Estimate(first.mean, first.ci95))
    own, *with_each_other = track.seeds or [first.to_dict()]
    method = own | {"policy": method["policy"], "caveats": method["caveats"]}
    if with_each_other:
        method["cross_play"], method["gap"] = with_each_other
    return method


def _setting(spec: GameSpec, options: BaseOptions, first: Figure, deals: str) -> str:
    usual = all_options(spec.options_type.from_dict({"num_players": options.num_players}))
    parts = [
        f"{spec.title} v{spec.version}, {options.num_players} players",
        *(f"{key}={value}" for key, value in all_options(options).items() if value != usual[key]),
        seats_of(first),
        f"{deal_count(first['deals'])} of {deals}",
    ]
    return ", ".join(parts)


def _curve(name: str, runs: list[Any]) -> Curve:
    found = [curve for curve in map(learning_curve, runs) if curve is not None]
    curve = mean_curve(found) if len(found) == len(runs) else []
    if found and not curve:
        why = "cover no common steps" if len(found) == len(runs) else "do not all have one"
        warnings.warn(f"{name} gets no learning curve: its runs {why}", stacklevel=1)
    return curve


def _add_runs(methods: Sequence[Figure], results: Sequence[Sequence[Result]]) -> None:
    pairs = list(zip(methods, results, strict=True))
    for method, runs in pairs:
        method["runs"], method["beats"] = [figure_of([run]) for run in runs], []
    for (method, ours), (other, theirs) in combinations(pairs, 2):
        scores = (np.array([run.scores for run in runs]) for runs in (ours, theirs))
        chance = probability_of_beating(next(scores), next(scores), ours[0].rotations)
        few = [FEW_RUNS] if any(1 < len(runs) < ENOUGH_RUNS for runs in (ours, theirs)) else []
        caveats = tuple(dict.fromkeys([*method["caveats"], *other["caveats"], *few]))
        figure = figure_of([*ours, *theirs], chance, policy=other["policy"], caveats=caveats)
        method["beats"].append(figure)
