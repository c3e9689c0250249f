"""Playing a suite's tracks at one table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rainbow_agents.benchmarks.definitions import Suite, Track
from rainbow_agents.evaluation.evaluate import players_from, rows_of_results
from rainbow_agents.evaluation.figures import Figure, deal_count
from rainbow_agents.evaluation.matches import Match, Player
from rainbow_agents.evaluation.results import (
    Result,
    TableResults,
    add_differences,
    caveats_in,
    combined,
    figure_of,
)
from rainbow_agents.evaluation.runners import Runner
from rainbow_agents.evaluation.seeds import cross_play_figures, mean_of_runs, method_figure
from rainbow_agents.evaluation.statistics import (
    Estimate,
    interquartile_rows,
    lowest_of,
    mean_estimate,
    score_estimate,
)
from rainbow_agents.loading import agents_for, ladder, trained_for
from rainbow_envs.core.house_rules import house_rules
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import normalized

Rows = Sequence[Sequence[Result]]  # a row for each policy, and a column for each that it met


def matrix_entry(matrix: Rows) -> dict[str, Any]:
    """One seat of each row's policy at a table of each column's, as JSON values."""
    return {
        "policies": [row[0].policy for row in matrix],
        "games": matrix[0][0].games,
        "means": [[cell.mean for cell in row] for row in matrix],
        "ci95": [[cell.ci95 for cell in row] for row in matrix],
        "truncations": sum(cell.truncations for row in matrix for cell in row),
        "caveats": caveats_in(cell for row in matrix for cell in row),
    }


@dataclass(frozen=True)
class SuiteTable:
    """One game of a suite, with one number of players."""

    suite: Suite
    spec: GameSpec
    options: BaseOptions
    players: list[Player]  # the caller's policies that fit it
    skipped: list[str]  # why the others do not
    deals: int
    are_seeds: bool

    def play(self, runner: Runner, progress: bool) -> list[TableResults]:
        tracks = self.suite.games[self.spec.id].tracks
        return [self._play(track, runner, progress) for track in tracks]

    def _play(self, track: Track, runner: Runner, progress: bool) -> TableResults:
        entrants, count = [*self.players, *self._ladder()], len(self.players)
        others: Sequence[Player | None] = [None]
        if track.against:
            others = players_from(track.against, self.spec, self.options)
        matches = [[self._match(track, one, each) for each in others] for one in entrants]
        rows = rows_of_results(matches, runner, progress)
        has_pool, has_seeds = len(rows[0]) > 1, self.are_seeds and count > 1
        results = [self._with_pool(track, row) if has_pool else row[0] for row in rows]

        seeds, cross_play = [], self._stored.get("cross_play") if has_pool else None
        if has_seeds and track.against:
            seeds = [self._method(track, results[:count], rows[:count])]
        elif has_seeds:
            matrix = self._cross_play(track, results[:count], runner, progress)
            seeds, cross_play = cross_play_figures(matrix, self._top), matrix_entry(matrix)
        results.sort(key=lambda result: -result.mean)
        add_differences(results)
        table = self.spec.id, self.options.to_dict(), not self._caveats, results
        entered = [player.name for player in self.players]
        return TableResults(
            *table, entered, self.skipped, track.name, seeds, cross_play, self.suite.number
        )

    def _ladder(self) -> list[Player]:
        left_out = {normalized(player.name) for player in self.players}
        left_out |= {*trained_for(self.spec), *agents_for(self.spec).SEARCHING}
        rungs = ladder(self.spec, self.options.num_players) if self.suite.has_ladder else []
        names = [name for name in rungs if name not in left_out]
        return players_from(names, self.spec, self.options) if names else []

    def _match(self, track: Track, player: Player, others: Player | None) -> Match:
        match = Match(self.spec, self.options, player, others, 0, "", rotate=track.rotate)
        games = math.ceil(track.deals * self.deals) * match.rotations
        deals = f"benchmark {self.suite.number}"
        lacking = ("Some of the seeds could not play at this table, and are left out.",)
        caveats = self._caveats + (lacking if self.are_seeds and self.skipped else ())
        return replace(match, games=games, deals=deals, caveats=caveats)

    def _cross_play(
        self, track: Track, alone: list[Result], runner: Runner, progress: bool
    ) -> Rows:
        """Its diagonal is `alone`, so that the track has one figure for self-play."""
        matches = [
            [self._match(track, one, other) for other in self.players if other is not one]
            for one in self.players
        ]
        rows = rows_of_results(matches, runner, progress)
        return [[*row[:index], alone[index], *row[index:]] for index, row in enumerate(rows)]

    # What is standard

    @cached_property
    def _other_rules(self) -> list[str]:
        players = self.options.num_players
        usual = all_options(self.suite.options(self.spec, players))
        return [
            *([self.spec.id] if self.suite.games[self.spec.id].is_guest else []),
            *([] if players in self.suite.players else [f"{players} players"]),
            *(f"{k} = {v}" for k, v in all_options(self.options).items() if v != usual[k]),
            *(["house rules"] if house_rules(self.spec, self.options) else []),
        ]

    @cached_property
    def _caveats(self) -> tuple[str, ...]:
        deals = f"{deal_count(self.deals)} in place of {self.suite.deals:,}"
        changes = [*self._other_rules, *([] if self.deals == self.suite.deals else [deals])]
        advice = "Not the standard suite, so compare only with runs of the same settings"
        return (f"{advice}: {', '.join(changes)}.",) if changes else ()

    @cached_property
    def _stored(self) -> dict[str, Any]:
        """They were measured under the standard rules, and hold for no others."""
        return (
            {} if self._other_rules else self.suite.stored(self.spec.id, self.options.num_players)
        )

    # Figures over a pool

    @property
    def _top(self) -> int:
        return self.spec.best_score(self.options)

    def _best_responses(self, cells: Sequence[Result]) -> Array | None:
        known = self._stored.get("best_responses", {})
        if not all(cell.against in known for cell in cells):
            return None
        return np.array([known[cell.against]["mean"] for cell in cells])

    def _with_pool(self, track: Track, cells: Sequence[Result]) -> Result:
        scores, top = np.array([cell.scores for cell in cells]), self._top

        def lowest(units: Array) -> Figure:
            return _lowest(
                [cells], lambda i, tail: score_estimate(scores[i], 1, top, tail) / units[i]
            )

        by_deal = _average(track, scores)
        result = combined(
            cells,
            mean_estimate(by_deal, 1, 0, top),
            against=track.against,
            scores=by_deal,
            undecided=np.concatenate([cell.undecided for cell in cells]),
            truncated=np.concatenate([cell.truncated for cell in cells]),
            histogram=np.sum([cell.histogram for cell in cells], axis=0).tolist(),
            seconds_per_move=float(np.mean([cell.seconds_per_move for cell in cells])),
            each=[figure_of([cell]) for cell in cells],
            lowest=lowest(np.ones(len(cells))),
        )
        if (units := self._best_responses(cells)) is None:
            return result
        for figure, cell, unit in zip(result.each, cells, units, strict=True):
            known = self._stored["best_responses"][cell.against]
            figure["best_response"] = {key: known[key] for key in ("policy", "mean")}
            figure["share"] = figure_of([cell], Estimate(cell.mean, cell.ci95) / unit)
        shares = _average(track, scores / units[:, None])
        share = figure_of([result], mean_estimate(shares, 1, 0, float(top / units.min())))
        return replace(result, share=share, lowest_share=lowest(units))

    def _method(self, track: Track, results: Sequence[Result], rows: Rows) -> Figure:
        """Its worst is the member of the pool with whom the runs' mean is lowest."""
        by_run, top = np.array([result.scores for result in results]), self._top
        mean = mean_of_runs(by_run, top, rotations=results[0].rotations)
        method = method_figure(f"mean of {len(results)} runs", results, mean)
        scores = np.array([[cell.scores for cell in row] for row in rows])

        def lowest(values: Array, high: float) -> Figure:
            worst = _lowest(rows, lambda i, tail: mean_of_runs(values[:, i], high, tail))
            return worst | {"policy": method["policy"]}

        if len(rows[0]) > 1:
            method["lowest"] = lowest(scores, top)
        if (units := self._best_responses(rows[0])) is not None:
            shares, high = scores / units[:, None], float(top / units.min())
            share = mean_of_runs(np.array([_average(track, run) for run in shares]), high)
            method["share"] = figure_of(results, share, policy=method["policy"])
            method["lowest_share"] = lowest(shares, high)
        return method


def _average(track: Track, scores: Array) -> Array:
    """For each deal, from `scores[member of the pool, deal]`."""
    return interquartile_rows(scores) if track.interquartile else np.asarray(scores.mean(axis=0))


def _lowest(rows: Rows, estimate: Callable[[int, float], Estimate]) -> Figure:
    indices, lowest = lowest_of(estimate, len(rows[0]))
    tied = [str(rows[0][index].against) for index in indices]
    return figure_of([row[indices[0]] for row in rows], lowest) | {"tied": tied}
