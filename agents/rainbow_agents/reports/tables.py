"""An evaluation's results as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from rainbow_agents.evaluation.figures import Figure, deal_count, truncation_mark
from rainbow_agents.evaluation.results import Result
from rainbow_agents.policies.held_out import TRAINING_POOLS
from rainbow_agents.reports.cells import PERCENT, Cell, TextTable, style_of
from rainbow_envs.core.spec import GameSpec

#: The figures that may come with another, and their headings.
PARTS = {"cross_play": "cross-play", "gap": "gap"}
PARTS |= {"lowest": "worst", "share": "share", "lowest_share": "worst share"}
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
_MOST_NAMED = 3  # in a cell
_WHO_IS_UNRATED = "A policy that finished no game with another is unrated."
_REPLY_COLUMNS = {
    "moves": "moves",
    "unreadable replies": "unreadable",
    "illegal replies": "illegal",
    "random moves": "fallbacks",
}


def seats_of(figure: Figure) -> str:
    return f"one seat among {figure['against']}" if figure["against"] else "every seat"


def marked_name(figure: Figure) -> str:
    """For a row of counts, which has no figure to put the mark beside."""
    return figure["policy"] + truncation_mark(figure["truncations"] / figure["games"])


def summary_tables(
    spec: GameSpec, players: int, results: Sequence[Result], method: Sequence[Figure] = ()
) -> list[TextTable]:
    """`method` has the figures that sum the results up."""
    figures, first = [result.to_dict() for result in results], results[0]
    played = "1 game" if first.games == 1 else f"{first.games:,} games, {deal_count(first.deals)}"
    title = f"{spec.title}, {players} players, {seats_of(figures[0])}: {played}"
    header = ["policy", f"{spec.score_name} [95%]", "truncated", "draws", "time a move"]
    rows = [_summary(spec, each) for each in (*figures, *method)]
    if first.share:
        header.insert(2, "share [95%]")
        for row, each in zip(rows, (*figures, *method), strict=True):
            row.insert(2, _part(spec, each, "share"))
    tables = [TextTable(title, header, rows)]
    if spec.max_score > 1:
        tables += _score_tables(spec, figures)
    if first.differences:
        tables.append(differences_table(spec, figures))
    rows = [
        [each["policy"], *(f"{replies[key]:,}" for key in _REPLY_COLUMNS.values())]
        for each in figures
        if (replies := each["replies"])
    ]
    return [*tables, TextTable("Replies", ["policy", *_REPLY_COLUMNS], rows)] if rows else tables


def _summary(spec: GameSpec, figure: Figure) -> list[str]:
    counts = f"{figure['truncations']:,}", f"{figure['draws']:,}"
    time = _duration(figure["seconds_per_move"]) if "seconds_per_move" in figure else ""
    return [figure["policy"], Cell(figure, style_of(spec)), *counts, time]


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:,.1f} ms"


def _score_tables(spec: GameSpec, figures: Sequence[Figure]) -> list[TextTable]:
    scores = range(spec.max_score + 1)
    high = scores[spec.max_score // 2 + 1 :]
    counts, shares = [], []
    for each in figures:
        name, histogram = marked_name(each), each["histogram"]
        counts.append([name, *(f"{games:,}" for games in histogram)])
        shares.append([name, *(f"{sum(histogram[n:]) / each['games']:.1%}" for n in high)])
    return [
        TextTable("Games by score", ["policy", *map(str, scores)], counts),
        TextTable("High scores", ["policy", *(f"{score}+" for score in high)], shares),
    ]


def differences_table(spec: GameSpec, figures: Sequence[Figure]) -> TextTable:
    rows = []
    for index, each in enumerate(figures):
        for lead in each["differences"][index:]:
            low, high = lead["ci95"]
            verdict = "ahead" if low > 0 else "behind" if high < 0 else "too close to call"
            rows.append([each["policy"], lead["policy"], Cell(lead, f"+{style_of(spec)}"), verdict])
    header = ["policy", "compared with", "lead [95%]", "verdict"]
    return TextTable("Paired differences", header, rows, _HOW_TO_READ_LEADS)


def matrix_tables(spec: GameSpec, matrix: Sequence[Sequence[Result]]) -> list[TextTable]:
    names, cells = [row[0].policy for row in matrix], [cell for row in matrix for cell in row]
    title = f"{spec.score_name} [95%] of one seat of the row's policy at a table of the column's"
    rows = [[row[0].policy, *(Cell(c.to_dict(), style_of(spec)) for c in row)] for row in matrix]
    tables = [TextTable(title.capitalize(), ["", *names], rows)]
    unfinished = [
        [cell.policy, str(cell.against), f"{cell.truncations:,}", f"{cell.draws:,}"]
        for cell in cells
        if cell.truncations or cell.draws
    ]
    if not spec.cooperative:
        ratings = [
            [first.policy, Cell(first.rating, "+.0f") if first.rating else "unrated"]
            for first, *_ in matrix
        ]
        notes = [_HOW_RATINGS_COUNT] if unfinished else []
        notes += [] if all(cell.rating for cell in cells) else [_WHO_IS_UNRATED]
        header = ["policy", "Elo scale [95%]"]
        tables.append(TextTable("Bradley-Terry ratings", header, ratings, " ".join(notes)))
    if unfinished:
        tables.append(
            TextTable("Unfinished", ["policy", "table", "truncated", "draws"], unfinished)
        )
    return tables


def seeds_table(spec: GameSpec, figures: Sequence[Figure]) -> TextTable:
    header, rows = columns_of(spec, figures, spec.score_name)
    title = "The policies as seeds of one method"
    return TextTable(title, ["figure", *header], rows, _HOW_SEEDS_COUNT)


def columns_of(
    spec: GameSpec, figures: Sequence[Figure], heading: str
) -> tuple[list[str], list[list[str]]]:
    """A row for each figure, with the parts that any of them has, and all but its first heading."""
    parts = [part for part in PARTS if any(each.get(part) for each in figures)]
    header = [f"{name} [95%]" for name in (heading, *map(PARTS.get, parts))]
    rows = [
        [each["policy"], Cell(each, style_of(spec)), *(_part(spec, each, part) for part in parts)]
        for each in figures
    ]
    return header, rows


def _part(spec: GameSpec, whole: Mapping[str, Any], name: str) -> str:
    if not (part := whole.get(name)):
        return ""
    tied = list(map(short_name, part.get("tied", [])))
    who = ", ".join(tied) if len(tied) <= _MOST_NAMED else f"{len(tied)} tie"
    return Cell(part, PERCENT if name.endswith("share") else style_of(spec), who)


def short_name(name: str | None) -> str:
    """A held-out player's, where that goes without saying."""
    pool, _, member = str(name).partition("/")
    return member if pool in TRAINING_POOLS else str(name)
