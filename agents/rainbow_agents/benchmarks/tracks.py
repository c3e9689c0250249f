"""Benchmark suite 2: self-play, ad-hoc teamwork with held-out partners, and held-out rivals.

Changing its tables, deals or held-out players makes figures incomparable, so it would be suite 3.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rainbow_agents.benchmarks.references import references
from rainbow_agents.evaluation.evaluate import players_from, results_of
from rainbow_agents.evaluation.matches import Match, Player
from rainbow_agents.evaluation.results import Result, TableResults, add_differences
from rainbow_agents.evaluation.runners import Runner
from rainbow_agents.evaluation.seeds import cross_play_entries, held_out_entry
from rainbow_agents.evaluation.statistics import (
    interquartile_rows,
    lowest_estimate,
    mean_estimate,
)
from rainbow_agents.loading import HELD_OUT
from rainbow_envs.core.house_rules import house_rules
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.text.counts import ReplyCounts

SUITE = 2
SUITE_PLAYERS = (2, 4)
SUITE_DEALS = 4000  # each held-out player meets the first half
#: With the options that are not the game's defaults.
GAMES: dict[str, dict[str, Any]] = {
    "celestial_rainbows_v0": {"magic_powers": "inert"},
    "bunny_bop_v1": {},
}
SELF_PLAY, AD_HOC, RIVALS = "self-play", "ad-hoc", "rivals"


@dataclass(frozen=True)
class HeldOutResult(Result):
    """One seat among copies of each held-out player in turn. `scores` has an entry for each deal.

    `mean` is the interquartile mean over partners, or the mean over rivals.
    """

    each: list[dict[str, Any]] = field(default_factory=list)  # the figures with each of them
    lowest: dict[str, Any] = field(default_factory=dict)  # the worst of those
    share: dict[str, Any] | None = None  # as `mean`, of the shares of the best known responses
    lowest_share: dict[str, Any] | None = None


@dataclass(frozen=True)
class TrackResults(TableResults):
    track: str
    seeds: list[dict[str, Any]]  # the method's figures, if the policies are its seeds
    cross_play: dict[str, Any] | None  # of the seeds in self-play, else of the held-out players


def standard_options(spec: GameSpec, players: int) -> BaseOptions:
    return spec.options_type.from_dict({"num_players": players, **GAMES[spec.id]})


def matrix_entry(matrix: Sequence[Sequence[Result]]) -> dict[str, Any]:
    """One seat of each row's policy at a table of each column's, as JSON values."""
    return {
        "policies": [row[0].policy for row in matrix],
        "games": matrix[0][0].games,
        "means": [[cell.mean for cell in row] for row in matrix],
        "ci95": [[cell.ci95 for cell in row] for row in matrix],
        "truncations": sum(cell.truncations for row in matrix for cell in row),
    }


def each_with_each(
    spec: GameSpec,
    options: BaseOptions,
    rows: Sequence[Player],
    columns: Sequence[Player | None],
    games: int,
    deals: str,
    runner: Runner,
    progress: bool,
) -> list[list[Result]]:
    """Each deal is played once, and the row's seat moves on with the deal."""
    matches = [
        Match(spec, options, one, others, games, deals, rotate=False)
        for one in rows
        for others in columns
    ]
    cells = iter(results_of(matches, runner, progress))
    return [[next(cells) for _ in columns] for _ in rows]


@dataclass(frozen=True)
class Sitting:
    """The tracks of one game at one size of table."""

    spec: GameSpec
    options: BaseOptions
    players: list[Player]
    skipped: list[str]
    deals: int
    are_seeds: bool

    def play(self, runner: Runner, progress: bool) -> list[TrackResults]:
        def among(columns: Sequence[Player | None], games: int) -> list[list[Result]]:
            table = self.spec, self.options, self.players, columns
            return each_with_each(*table, games, f"benchmark {SUITE}", runner, progress)

        half = -(-self.deals // 2)
        held_out = players_from(HELD_OUT, self.spec, self.options)
        strangers = self._held_out_track(among(held_out, half))
        if not self.spec.cooperative:
            return [strangers]
        alone = [result for (result,) in among([None], self.deals)]
        if not self._has_seeds:
            return [self._track(SELF_PLAY, alone, [], None), strangers]
        matrix = among(self.players, self.deals)
        for index, result in enumerate(alone):  # so that the track has one figure for self-play
            matrix[index][index] = result
        seeds = cross_play_entries(matrix, self._best_score)
        return [self._track(SELF_PLAY, alone, seeds, matrix_entry(matrix)), strangers]

    @property
    def _has_seeds(self) -> bool:
        return self.are_seeds and len(self.players) > 1

    @property
    def _best_score(self) -> int:
        return self.spec.best_score(self.options)

    @property
    def _has_standard_rules(self) -> bool:
        players = self.options.num_players
        is_usual = players in SUITE_PLAYERS and self.options == standard_options(self.spec, players)
        return is_usual and not house_rules(self.spec, self.options)

    @property
    def _references(self) -> dict[str, Any]:
        """They were measured under the standard rules, and hold for no others."""
        stored = references(self.spec.id, self.options.num_players)
        return stored if self._has_standard_rules else {}

    def _track(
        self,
        name: str,
        results: Sequence[Result],
        seeds: list[dict[str, Any]],
        cross_play: dict[str, Any] | None,
    ) -> TrackResults:
        results = sorted(results, key=lambda result: -result.mean)
        add_differences(results)
        standard = self._has_standard_rules and self.deals == SUITE_DEALS
        entered = [player.name for player in self.players]
        table = self.spec.id, self.options.to_dict(), standard, results, entered, self.skipped
        return TrackResults(*table, name, seeds, cross_play)

    def _held_out_track(self, rows: list[list[Result]]) -> TrackResults:
        top, units = self._best_score, self._best_responses(rows[0])
        results = [self._summed_up(row, units) for row in rows]
        seeds = [held_out_entry(results, rows, top, units)] if self._has_seeds else []
        name = AD_HOC if self.spec.cooperative else RIVALS
        return self._track(name, results, seeds, self._references.get("cross_play"))

    def _best_responses(self, cells: list[Result]) -> Array | None:
        known = self._references.get("best_responses", {})
        if not all(cell.against in known for cell in cells):
            return None
        return np.array([known[cell.against]["mean"] for cell in cells])

    def _summed_up(self, cells: list[Result], units: Array | None) -> HeldOutResult:
        scores, top = np.array([cell.scores for cell in cells]), self._best_score
        by_deal = interquartile_rows(scores) if self.spec.cooperative else scores.mean(axis=0)
        keys = ("against", "games", "mean", "ci95", "truncations", "draws")
        fields = vars(cells[0]) | _totals(cells) | mean_estimate(by_deal, 1, 0, top)._asdict()
        fields.update(against=HELD_OUT, scores=by_deal)
        result = HeldOutResult(
            **fields,
            each=[{key: getattr(cell, key) for key in keys} for cell in cells],
            lowest=_lowest(cells, top, np.ones(len(cells))),
        )
        if units is None:
            return result
        known = self._references["best_responses"]
        for entry, unit in zip(result.each, units.tolist(), strict=True):
            entry["best_response"] = {"policy": known[entry["against"]]["policy"], "mean": unit}
            ends = tuple(end / unit for end in entry["ci95"])
            entry["share"] = {"mean": entry["mean"] / unit, "ci95": ends}
        shares = interquartile_rows(scores / units[:, None])
        share = mean_estimate(shares, 1, 0, float(top / units.min()))
        return replace(result, share=share._asdict(), lowest_share=_lowest(cells, top, units))


def _totals(cells: Sequence[Result]) -> dict[str, Any]:
    def each(name: str) -> list[Any]:
        return [getattr(cell, name) for cell in cells]

    replies = list(filter(None, each("replies")))
    return {
        **{name: sum(each(name)) for name in ("games", "truncations", "draws")},
        **{name: np.concatenate(each(name)) for name in ("undecided", "truncated")},
        "histogram": np.sum(each("histogram"), axis=0).tolist(),
        "seconds_per_move": float(np.mean(each("seconds_per_move"))),
        "replies": sum(replies, ReplyCounts()) if replies else None,
    }


def _lowest(cells: Sequence[Result], top: int, units: Array) -> dict[str, Any]:
    index, estimate = lowest_estimate(np.array([cell.scores for cell in cells]), top, units)
    keys = ("against", "games", "truncations")
    return {key: getattr(cells[index], key) for key in keys} | estimate._asdict()
