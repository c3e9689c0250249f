"""Playing one track of a suite, with one number of players."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.benchmarks.definitions import ALONE, Suite, Track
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
Estimator = Callable[[int, float], Estimate]  # of the score with one of those, given a tail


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


class Scale(NamedTuple):
    """The scores whose shares are 0 and 1, as columns with a row for each that a policy meets."""

    floors: Array
    bests: Array

    def shares(self, scores: Any) -> Array:
        return np.asarray((scores - self.floors) / (self.bests - self.floors))

    def of(self, row: int, score: Estimate) -> Estimate:
        mean, low, high = self.shares(np.array([score.mean, *score.ci95]))[row].tolist()
        return Estimate(mean, (low, high))

    def bounds(self, top: int) -> tuple[float, float]:
        return float(self.shares(0).min()), float(self.shares(top).max())


@dataclass(frozen=True)
class SuiteTable:
    suite: Suite
    spec: GameSpec
    options: BaseOptions
    track: Track
    players: list[Player]  # the caller's policies that fit it
    skipped: list[str]  # why the others do not
    deals: int
    are_seeds: bool

    @property
    def place(self) -> tuple[int, int, int]:
        """In the order of a report."""
        track = self.suite.games[self.spec.id].tracks.index(self.track)
        return list(self.suite.games).index(self.spec.id), self.options.num_players, track

    def play(self, runner: Runner, progress: bool) -> TableResults:
        track, entrants, count = self.track, [*self.players, *self._ladder()], len(self.players)
        others: Sequence[Player | None] = [None]
        if track.against:
            others = players_from(track.against, self.spec, self.options)
        matches = [[self._match(one, each) for each in others] for one in entrants]
        rows = rows_of_results(matches, runner, progress)
        has_pool, has_seeds = len(rows[0]) > 1, self.are_seeds and count > 1
        results = [self._with_shares(row) for row in rows]

        seeds, cross_play = [], self._stored.get("cross_play") if has_pool else None
        if has_seeds and track.against:
            seeds = [self._method(results[:count], rows[:count])]
        elif has_seeds:
            matrix = self._cross_play(results[:count], runner, progress)
            seeds, cross_play = cross_play_figures(matrix, self._top), matrix_entry(matrix)
        if has_seeds:
            self._add_shares(seeds[0], results[:count], rows[:count])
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

    def _match(self, player: Player, others: Player | None) -> Match:
        match = Match(self.spec, self.options, player, others, 0, "", rotate=self.track.rotate)
        games = math.ceil(self.track.deals * self.deals) * match.rotations
        deals = f"benchmark {self.suite.number}"
        lacking = ("Some of the seeds could not play at this table, and are left out.",)
        caveats = self._caveats + (lacking if self.are_seeds and self.skipped else ())
        return replace(match, games=games, deals=deals, caveats=caveats)

    def _cross_play(self, alone: list[Result], runner: Runner, progress: bool) -> Rows:
        """Its diagonal is `alone`, so that the track has one figure for self-play."""
        matches = [
            [self._match(one, other) for other in self.players if other is not one]
            for one in self.players
        ]
        rows = rows_of_results(matches, runner, progress)
        return [[*row[:index], alone[index], *row[index:]] for index, row in enumerate(rows)]

    # What is standard

    @cached_property
    def _other_rules(self) -> list[str]:
        players, game = self.options.num_players, self.suite.games[self.spec.id]
        usual = all_options(self.suite.options(self.spec, players))
        given = all_options(self.options) | {name: usual[name] for name in game.free_options}
        return [
            *([self.spec.id] if game.is_guest else []),
            *([] if players in self.suite.players else [f"{players} players"]),
            *(f"{k} = {v}" for k, v in given.items() if v != usual[k]),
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

    # Figures over a pool, and shares

    @property
    def _top(self) -> int:
        return self.spec.best_score(self.options)

    def _known(self, cell: Result) -> dict[str, Any]:
        return dict(self._stored.get("best_responses", {}).get(cell.against or ALONE, {}))

    def _scale(self, cells: Sequence[Result]) -> Scale | None:
        if not all(known := list(map(self._known, cells))):
            return None
        floors, bests = ([[each.get(key, 0)] for each in known] for key in ("floor", "mean"))
        return Scale(np.array(floors), np.array(bests))

    def _average(self, scores: Array) -> Array:
        """For each deal, from `scores[member of the pool, deal]`."""
        if self.track.interquartile:
            return interquartile_rows(scores)
        return np.asarray(scores.mean(axis=0))

    def _estimator(self, cells: Sequence[Result]) -> Estimator:
        return lambda row, tail: score_estimate(cells[row].scores, 1, self._top, tail)

    def _with_pool(self, cells: Sequence[Result]) -> Result:
        by_deal = self._average(np.array([cell.scores for cell in cells]))
        return combined(
            cells,
            mean_estimate(by_deal, 1, 0, self._top),
            against=self.track.against,
            scores=by_deal,
            undecided=np.concatenate([cell.undecided for cell in cells]),
            truncated=np.concatenate([cell.truncated for cell in cells]),
            histogram=np.sum([cell.histogram for cell in cells], axis=0).tolist(),
            seconds_per_move=float(np.mean([cell.seconds_per_move for cell in cells])),
            each=[figure_of([cell]) for cell in cells],
            lowest=_lowest([cells], self._estimator(cells)),
        )

    def _with_shares(self, cells: Sequence[Result]) -> Result:
        """A policy's result on the track, from those with each that it met."""
        result = self._with_pool(cells) if len(cells) > 1 else cells[0]
        if (scale := self._scale(cells)) is None:
            return result
        shares = self._average(scale.shares(np.array([cell.scores for cell in cells])))
        if not np.ptp(result.scores):  # then the members' scales alone give them a spread
            shares[:] = shares.mean()
        share = figure_of([result], mean_estimate(shares, 1, *scale.bounds(self._top)))
        if not result.each:
            return replace(result, share=share | {"best_response": self._reference(result)})
        for row, (figure, cell) in enumerate(zip(result.each, cells, strict=True)):
            figure["best_response"] = self._reference(cell)
            figure["share"] = figure_of([cell], scale.of(row, Estimate(cell.mean, cell.ci95)))
        lowest = _lowest([cells], self._estimator(cells), scale)
        return replace(result, share=share, lowest_share=lowest)

    def _reference(self, cell: Result) -> dict[str, Any]:
        known = self._known(cell)
        return {key: known[key] for key in ("policy", "mean", "floor") if key in known}

    # Figures over the seeds of a method

    def _over_runs(self, rows: Rows) -> Estimator:
        scores = np.array([[cell.scores for cell in row] for row in rows])
        return lambda member, tail: mean_of_runs(scores[:, member], (0, self._top), tail)

    def _method(self, results: Sequence[Result], rows: Rows) -> Figure:
        """Its worst is the member of the pool with whom the runs' mean is lowest."""
        by_run = np.array([result.scores for result in results])
        mean = mean_of_runs(by_run, (0, self._top), rotations=results[0].rotations)
        method = method_figure(f"mean of {len(results)} runs", results, mean)
        if len(rows[0]) > 1:
            method["lowest"] = _lowest(rows, self._over_runs(rows)) | {"policy": method["policy"]}
        return method

    def _add_shares(self, method: Figure, results: Sequence[Result], rows: Rows) -> None:
        if (scale := self._scale(rows[0])) is None:
            return
        shares = (scale.shares(np.array([cell.scores for cell in row])) for row in rows)
        share = mean_of_runs(np.array([*map(self._average, shares)]), scale.bounds(self._top))
        method["share"] = figure_of(results, share, policy=method["policy"])
        if len(rows[0]) > 1:
            lowest = _lowest(rows, self._over_runs(rows), scale)
            method["lowest_share"] = lowest | {"policy": method["policy"]}


def _lowest(rows: Rows, score: Estimator, scale: Scale | None = None) -> Figure:
    """The worst of the scores with each member of a pool, or on a scale, of the shares."""

    def estimate(member: int, tail: float) -> Estimate:
        return scale.of(member, score(member, tail)) if scale else score(member, tail)

    indices, lowest = lowest_of(estimate, len(rows[0]))
    tied = [str(rows[0][index].against) for index in indices]
    return figure_of([row[indices[0]] for row in rows], lowest) | {"tied": tied}
