"""Results as tables of plain text cells, for the terminal and the report alike."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

from rainbow_agents.evaluation.results import Result
from rainbow_agents.reports.terminal import TextTable, print_tables
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.text.counts import ReplyCounts

__all__ = [
    "TextTable",
    "caveats",
    "differences_table",
    "figure",
    "figure_of",
    "marked_figure",
    "matrix_tables",
    "print_tables",
    "seeds_table",
    "summary_row",
    "summary_tables",
    "truncation_note",
]

_HOW_TO_READ_LEADS = (
    "A lead is the first policy's figure minus the second's, on the same deals. "
    "It is too close to call if its interval includes 0."
)
_HOW_RATINGS_COUNT = (
    "The ratings follow the payoffs: a game with no winner is a win shared by all its seats."
)
_HOW_SEEDS_COUNT = (
    "The intervals allow for the luck of both seeds and deals. "
    "One that spans the whole range needs more seeds."
)
_WHO_IS_UNRATED = "A policy that finished no game with another is unrated."


def figure(spec: GameSpec, mean: float, ci95: Sequence[float], sign: str = "") -> str:
    return _interval(mean, ci95, f"{sign}z{'.1%' if spec.max_score == 1 else '.2f'}")


def figure_of(spec: GameSpec, result: Result) -> str:
    """The result's figure, and beside it the shares of truncated games and of random moves."""
    return marked_figure(spec, result.to_dict())


def marked_figure(spec: GameSpec, entry: dict[str, Any]) -> str:
    text = _flagged(
        figure(spec, entry["mean"], entry["ci95"]), entry["truncations"], entry["games"]
    )
    for key, whose in (("replies", ""), ("others_replies", "others: ")):
        if replies := entry.get(key):
            text += f" ({whose}{_share(replies['fallback_rate'])} random moves)"
    return text


def truncation_note(truncations: int, games: int) -> str:
    return f"{_share(truncations / games)} truncated" if truncations else ""


def _share(share: float) -> str:
    """Rounding never makes a few look like none, or most like all."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _flagged(text: str, truncations: int, games: int) -> str:
    return f"{text} ({truncation_note(truncations, games)})" if truncations else text


def _interval(mean: float, ci95: Sequence[float], style: str) -> str:
    return f"{mean:{style}} [{ci95[0]:{style}}, {ci95[1]:{style}}]"


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:,.1f} ms"


def caveats(spec: GameSpec, results: Sequence[Result]) -> str:
    sentences = []
    if house_rules := results[0].house_rules:
        replaced = (f"{power} replaced by {label}" for power, label in house_rules.items())
        sentences.append(f"Played under house rules: {', '.join(replaced)}.")
    if any(result.truncations for result in results):
        counts = "with the score that it had" if spec.cooperative else "as no win for any seat"
        sentences.append(f"A truncated game ran into max_cycles, and counts {counts}.")
    if any(2 * result.truncations > result.games for result in results):
        sentences.append("Where most games are truncated, a figure says little about skill.")
    if any(result.replies or result.others_replies for result in results):
        sentences.append("A random move stands in for replies that were unreadable or illegal.")
    return " ".join(sentences)


def summary_row(spec: GameSpec, entry: dict[str, Any]) -> list[str]:
    """From a result's `to_dict()`, or an aggregate's."""
    return [
        *(entry["policy"], marked_figure(spec, entry)),
        *(f"{entry['truncations']:,}", f"{entry['draws']:,}"),
        _duration(entry["seconds_per_move"]) if "seconds_per_move" in entry else "",
    ]


def summary_tables(spec: GameSpec, players: int, results: Sequence[Result]) -> list[TextTable]:
    first = results[0]
    seats = f"one seat among {first.against}" if first.against else "every seat"
    played = "1 game" if first.games == 1 else f"{first.games:,} games, {first.deals:,} deals"
    title = f"{spec.title}, {players} players, {seats}: {played}"
    header = ["policy", f"{spec.score_name} [95%]", "truncated", "draws", "time a move"]
    rows = [summary_row(spec, result.to_dict()) for result in results]
    tables = [TextTable(title, header, rows, caveats(spec, results))]
    if spec.max_score > 1:
        tables += _score_tables(spec, results)
    if first.differences:
        tables.append(differences_table(spec, results))
    if rows := [_replies_row(each.policy, each.replies) for each in results if each.replies]:
        header = ["policy", "moves", "unreadable replies", "illegal replies", "random moves"]
        tables.append(TextTable("Replies", header, rows))
    return tables


def _replies_row(name: str, replies: ReplyCounts) -> list[str]:
    return [name, *(f"{count:,}" for count in astuple(replies))]


def _score_tables(spec: GameSpec, results: Sequence[Result]) -> list[TextTable]:
    names = [_flagged(result.policy, result.truncations, result.games) for result in results]
    scores = range(spec.max_score + 1)
    marks = scores[spec.max_score // 2 + 1 :]
    counts, shares = [], []
    for name, result in zip(names, results, strict=True):
        counts.append([name, *(f"{games:,}" for games in result.histogram)])
        shares.append([name, *(f"{(result.scores >= mark).mean():.1%}" for mark in marks)])
    return [
        TextTable("Games by score", ["policy", *map(str, scores)], counts),
        TextTable("High scores", ["policy", *(f"{mark}+" for mark in marks)], shares),
    ]


def differences_table(spec: GameSpec, results: Sequence[Result]) -> TextTable:
    rows = []
    for index, result in enumerate(results):
        for gap in result.differences[index:]:
            lead, (low, high) = figure(spec, gap["mean"], gap["ci95"], "+"), gap["ci95"]
            verdict = "ahead" if low > 0 else "behind" if high < 0 else "too close to call"
            lead = _flagged(lead, gap["truncations"], result.games)
            rows.append([result.policy, gap["policy"], lead, verdict])
    header = ["policy", "compared with", "lead [95%]", "verdict"]
    return TextTable("Paired differences", header, rows, _HOW_TO_READ_LEADS)


def matrix_tables(spec: GameSpec, matrix: Sequence[Sequence[Result]]) -> list[TextTable]:
    names, cells = [row[0].policy for row in matrix], [cell for row in matrix for cell in row]
    title = f"{spec.score_name} [95%] of one seat of the row's policy at a table of the column's"
    rows = [[row[0].policy, *(figure_of(spec, cell) for cell in row)] for row in matrix]
    tables = [TextTable(title.capitalize(), ["", *names], rows, caveats(spec, cells))]
    unfinished = [
        [cell.policy, str(cell.against), f"{cell.truncations:,}", f"{cell.draws:,}"]
        for cell in cells
        if cell.truncations or cell.draws
    ]
    if not spec.cooperative:
        ratings = [[row[0].policy, _rating(row[0].rating)] for row in matrix]
        notes = [_HOW_RATINGS_COUNT] if unfinished else []
        notes += [] if all(cell.rating for cell in cells) else [_WHO_IS_UNRATED]
        header = ["policy", "Elo scale [95%]"]
        tables.append(TextTable("Bradley-Terry ratings", header, ratings, " ".join(notes)))
    if unfinished:
        tables.append(
            TextTable("Unfinished", ["policy", "table", "truncated", "draws"], unfinished)
        )
    return tables


def seeds_table(spec: GameSpec, entries: Sequence[dict[str, Any]]) -> TextTable:
    rows = [[entry["policy"], marked_figure(spec, entry)] for entry in entries]
    header = ["figure", f"{spec.score_name} [95%]"]
    return TextTable("The policies as seeds of one method", header, rows, _HOW_SEEDS_COUNT)


def _rating(rating: dict[str, Any] | None) -> str:
    if rating is None:
        return "unrated"
    points = _interval(rating["mean"], rating["ci95"], "+z.0f")
    return _flagged(points, rating["truncations"], rating["games"])
