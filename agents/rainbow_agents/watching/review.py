"""A judge's review of a replay, in words and as a curve."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple, Self

from rainbow_agents.analysis.analyze import SELF_PLAY
from rainbow_agents.analysis.regret import Judge, Verdict
from rainbow_envs import Replay
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.render.lettering import counted, printable

_SLIGHT = 0.005  # a smaller regret gets no remark
_COSTLIEST = 5
_CURVE_WIDTH, _LEVELS = 56, "_.-~^"  # in ASCII, which every terminal and pipe can take


class Point(NamedTuple):
    """A seat's expected score as it is about to move, or at the end of the game."""

    index: int  # type: ignore[assignment]
    seat: int
    value: float
    regret: float


@dataclass(frozen=True)
class Review:
    """Positions are counted as in its timeline.

    A seat's view shows only its own verdicts, since those on the others tell of their hidden cards.
    """

    judge: str
    spec: GameSpec
    first: int
    verdicts: list[list[Verdict]]  # on the move from each position
    final_scores: tuple[int, ...]  # if the game ends at the last

    @classmethod
    def of(cls, policy: Any, replay: Replay, first: int, games: list[BaseGame[Any, Any]]) -> Self:
        """It takes every seat to play as the judge does."""
        judge = Judge(policy, replay.start.spec, replay.start.options, SELF_PLAY)
        verdicts = judge.review(replay, first, first + len(games) - 1)
        scores = games[-1].scores if games[-1].is_over else ()
        return cls(printable(judge.name), replay.start.spec, first, verdicts, scores)

    @property
    def is_chance(self) -> bool:
        return self.spec.max_score == 1

    @property
    def title(self) -> str:
        what = "Chance to win" if self.is_chance else f"Expected {self.spec.score_name}"
        return f"{what}, as {self.judge} sees it"

    def points(self, seat: int | None = None) -> list[Point]:
        found = [
            Point(index, each.seat, each.expected, each.regret)
            for index, verdicts in enumerate(self.verdicts)
            for each in verdicts
        ]
        found += [Point(len(self.verdicts), *each, 0) for each in enumerate(self.final_scores)]
        return [point for point in found if seat in (None, point.seat)]

    def remarks(self, index: int, seat: int | None = None) -> list[tuple[int, str]]:
        """By seat, on the move that led to this position. A move with no regret has none."""
        return [
            (each.seat, self._remark(each))
            for each in (self.verdicts[index - 1] if index else [])
            if seat in (None, each.seat) and each.regret >= _SLIGHT
        ]

    def _remark(self, verdict: Verdict) -> str:
        who = f"player {verdict.seat}: " if self.spec.simultaneous else ""
        return f"{who}regret {self._amount(verdict.regret)}; better: {verdict.best_move}"

    def _amount(self, value: float, extra_digits: int = 0) -> str:
        return amount(self.spec, value, extra_digits)

    def lines_at(self, index: int, seat: int | None) -> list[str]:
        """For under a position in a terminal."""
        values = [
            f"{self._amount(point.value)}" + f" (player {point.seat})" * (not self.spec.cooperative)
            for point in self.points(seat)
            if point.index == index
        ]
        shown = values[:1] if self.spec.cooperative else values
        remarks = [text[0].upper() + text[1:] for _, text in self.remarks(index, seat)]
        return [*remarks, *([f"{self.title}: {', '.join(shown)}"] if shown else [])]

    def mean_regrets(self, seat: int | None = None) -> list[tuple[int, str]]:
        by_seat: dict[int, list[float]] = {}
        for point in self.points(seat):
            if point.index < len(self.verdicts):
                by_seat.setdefault(point.seat, []).append(point.regret)
        means = {each: self._amount(fmean(own), 1) for each, own in by_seat.items()}
        return [
            (each, f"player {each}: mean regret {means[each]} in {counted(len(own), 'move')}")
            for each, own in sorted(by_seat.items())
        ]

    def summary(self, seat: int | None) -> list[str]:
        """The curve, each seat's mean regret, and the moves that cost most."""
        curves: dict[str, list[float]] = {}
        for point in self.points(seat):
            name = "" if self.spec.cooperative else f"player {point.seat} "
            curves.setdefault(name, []).append(point.value)
        costly = [
            (each.regret, f"move {self.first + index + 1}: {self._remark(each)}")
            for index, verdicts in enumerate(self.verdicts)
            for each in verdicts
            if seat in (None, each.seat) and each.regret >= _SLIGHT
        ]
        worst = [text for _, text in sorted(costly, key=lambda each: -each[0])[:_COSTLIEST]]
        return [
            f"{self.title}:",
            *(f"  {name}{self._sparkline(values)}" for name, values in curves.items()),
            *(text for _, text in self.mean_regrets(seat)),
            *(["The costliest moves:", *(f"  {text}" for text in worst)] if worst else []),
        ]

    def _sparkline(self, values: list[float]) -> str:
        low, high = (0, 1) if self.is_chance else (min(values), max(values))
        count = min(len(values), _CURVE_WIDTH)
        picked = (values[n * (len(values) - 1) // max(count - 1, 1)] for n in range(count))
        levels = (round((len(_LEVELS) - 1) * (v - low) / (high - low or 1)) for v in picked)
        marks = "".join(_LEVELS[level] for level in levels)
        return f"{self._amount(values[0])} {marks} {self._amount(values[-1])}"


def amount(spec: GameSpec, score: float, extra_digits: int = 0) -> str:
    """An expected score, or a difference of two."""
    is_chance = spec.max_score == 1
    return f"{score:.{1 + extra_digits}%}" if is_chance else f"{score:.{2 + extra_digits}f}"
