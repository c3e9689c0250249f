"""Results as tables of plain text cells, for the terminal and the report alike."""

from collections.abc import Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rainbow_agents.evaluation.results import Result
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.render.lettering import printable


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def figure(spec: GameSpec, mean: float, ci95: Sequence[float], sign: str = "") -> str:
    style = sign + (".1%" if spec.max_score == 1 else ".2f")
    return f"{mean:{style}} [{ci95[0]:{style}}, {ci95[1]:{style}}]"


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:,.1f} ms"


def summary_tables(spec: GameSpec, players: int, results: Sequence[Result]) -> list[TextTable]:
    first = results[0]
    seats = f"one seat among {first.against}" if first.against else "every seat"
    title = (
        f"{spec.title}, {players} players, {seats}: {first.games:,} games, {first.deals:,} deals"
    )
    header = ["policy", f"{spec.score_name} [95%]", "truncated", "draws", "time a move"]
    rows = [
        [
            *(r.policy, figure(spec, r.mean, r.ci95)),
            *(f"{r.truncations:,}", f"{r.draws:,}", _duration(r.seconds_per_move)),
        ]
        for r in results
    ]
    tables = [TextTable(title, header, rows)]
    if spec.max_score > 1:
        rows = [[r.policy, *(f"{games:,}" for games in r.histogram)] for r in results]
        scores = map(str, range(spec.max_score + 1))
        tables.append(TextTable("Games by score", ["policy", *scores], rows))
        marks = range(spec.max_score // 2 + 1, spec.max_score + 1)
        rows = [[r.policy, *(f"{(r.scores >= n).mean():.1%}" for n in marks)] for r in results]
        tables.append(TextTable("High scores", ["policy", *(f"{n}+" for n in marks)], rows))
    rows = [
        [r.policy, gap["policy"], figure(spec, gap["mean"], gap["ci95"], "+")]
        for index, r in enumerate(results)
        for gap in r.differences[index:]
    ]
    if rows:
        tables.append(TextTable("Paired differences", ["policy", "less", "difference [95%]"], rows))
    return tables


def matrix_tables(spec: GameSpec, matrix: Sequence[Sequence[Result]]) -> list[TextTable]:
    names = [row[0].policy for row in matrix]
    title = f"{spec.score_name} [95%] of one seat of the row's policy at a table of the column's"
    rows = [[row[0].policy, *(figure(spec, r.mean, r.ci95) for r in row)] for row in matrix]
    tables = [TextTable(title.capitalize(), ["", *names], rows)]
    rows = [
        [row[0].policy, "{:+.0f} [{:+.0f}, {:+.0f}]".format(rating["mean"], *rating["ci95"])]
        for row in matrix
        if (rating := row[0].rating)
    ]
    if rows:
        tables.append(TextTable("Bradley-Terry ratings", ["policy", "Elo scale [95%]"], rows))
    rows = [
        [r.policy, str(r.against), f"{r.truncations:,}", f"{r.draws:,}"]
        for row in matrix
        for r in row
        if r.truncations or r.draws
    ]
    if rows:
        tables.append(TextTable("Unfinished", ["policy", "table", "truncated", "draws"], rows))
    return tables


def print_tables(tables: Sequence[TextTable]) -> None:
    console = Console()
    console.width = console.width if console.is_terminal else 200
    for title, header, rows in tables:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for column, name in enumerate(header):
            justify = "right" if column else "left"
            table.add_column(Text(printable(name)), justify=justify, overflow="fold")  # type: ignore[arg-type]
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        console.print(Text(printable(title), style="bold"), table, "", sep="\n")
