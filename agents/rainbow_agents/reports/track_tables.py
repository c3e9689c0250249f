"""A suite's tracks as tables, for the terminal, the report and the docs."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from rainbow_agents.benchmarks.definitions import SUITES
from rainbow_agents.evaluation.figures import Figure, deal_count, truncation_mark
from rainbow_agents.evaluation.results import Result, TableResults
from rainbow_agents.reports.cells import PERCENT, Cell, TextTable, style_of
from rainbow_agents.reports.tables import (
    columns_of,
    differences_table,
    seeds_table,
    short_name,
    summary_tables,
)
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.spec import GameSpec

_HOW_TO_READ_THE_WORST = (
    "The worst may only have been unlucky, so its interval allows for the number of held-out "
    "players, and is wider than that player's own."
)


def track_title(table: TableResults) -> str:
    return f"{table.track}: {find_game(table.game).title}, {table.options['num_players']} players"


def average_of(table: TableResults) -> str:
    tracks = {track.name: track for track in SUITES[table.suite].games[table.game].tracks}
    return "IQM" if tracks[table.track].interquartile else "mean"


def track_tables(table: TableResults) -> tuple[list[TextTable], list[TextTable]]:
    """The track's figures, with the method's if the policies are its seeds, and its details."""
    spec, players, first = find_game(table.game), table.options["num_players"], table.results[0]
    method = [seeds_table(spec, table.seeds)] if table.seeds else []
    if not first.each:
        main, *details = summary_tables(spec, players, table.results)
        main = main._replace(title=f"{table.track}: {main.title}", legend=legend_of(table))
        return [main, *method], details
    figures = [result.to_dict() for result in table.results]
    header, rows = columns_of(spec, figures, f"{spec.score_name}, {average_of(table)}")
    title = f"{track_title(table)}, {deal_count(first.deals)} with each"
    details = [differences_table(spec, figures)] if first.differences else []
    details += [_with_each(spec, result) for result in table.results]
    return [TextTable(title, ["policy", *header], rows, legend_of(table)), *method], details


def legend_of(table: TableResults) -> str:
    spec, first, floor = find_game(table.game), table.results[0], SUITES[table.suite].floor
    sentences = []
    if first.each and not spec.cooperative:
        sentences.append(f"Par is {1 / table.options['num_players']:.0%}.")
    if first.share and floor:
        known = first.share.get("best_response")
        best = "score, {mean:.2f} by {policy}".format(**known) if known else "response to each"
        sentences.append(f"A share is 0% at {floor}'s score, and 100% at the best known {best}.")
    elif first.share:
        sentences.append(
            "A share is of the best known response to that partner, so it can pass 100%."
        )
    elif floor or (first.each and spec.cooperative):
        sentences.append("No best responses are known for this table, so there are no shares.")
    if average_of(table) == "IQM":
        sentences.append("A score is the IQM, the mean over the middle half of the partners.")
    return " ".join([*sentences, _HOW_TO_READ_THE_WORST] if first.each else sentences)


def overview_tables(columns: Iterable[tuple[TableResults, Sequence[Figure]]]) -> list[TextTable]:
    """A table for each game, with a row for each name and a column for each track and size."""
    tables = []
    for game, own in groupby(columns, lambda column: column[0].game):
        spec, header, cells = find_game(game), [""], []
        for table, figures in own:
            header.append(f"{table.track}, {table.options['num_players']} players")
            cells.append({each["policy"]: _headline(table, each) for each in figures})
        names = dict.fromkeys(name for column in cells for name in column)
        rows = [[name, *(column.get(name, "not played") for column in cells)] for name in names]
        title = f"Suite {table.suite}, {spec.title} v{spec.version}: {spec.score_name} [95%]"
        tables.append(TextTable(title, header, rows, "Each track has its own table below."))
    return tables


def _headline(table: TableResults, figure: Figure) -> Cell:
    share = figure.get("share") if SUITES[table.suite].floor else None
    remark = f"share {share['mean']:z.0%}" if share else ""
    return Cell(figure, style_of(find_game(table.game)), remark)


def _with_each(spec: GameSpec, result: Result) -> TextTable:
    word, who = ("beside", "partner") if spec.cooperative else ("against", "rival")
    header, rows = [who, f"{spec.score_name} [95%]"], []
    for each in result.each:
        rows.append([short_name(each["against"]), Cell(each, style_of(spec))])
        if share := each.get("share"):
            best = each["best_response"]
            rows[-1] += [
                Cell(share, PERCENT),
                f"{best['mean']:{style_of(spec)}} ({best['policy']})",
            ]
    header += ["share [95%]", "best known response"] if result.share else []
    return TextTable(f"{result.policy} {word} each held-out {who}", header, rows)


def matrix_table(spec: GameSpec, whose: str, matrix: dict[str, Any]) -> TextTable:
    """The columns are numbered as the rows, so that a dozen of them fit a page."""
    rows, reach, style = [], 0.0, style_of(spec)
    listed = zip(matrix["policies"], matrix["means"], matrix["ci95"], strict=True)
    for number, (name, means, intervals) in enumerate(listed, 1):
        rows.append([f"{number} {short_name(name)}", *(f"{mean:{style}}" for mean in means)])
        for mean, (low, high) in zip(means, intervals, strict=True):
            reach = max(reach, mean - low, high - mean)
    games = matrix["games"]
    legend = (
        f"The {spec.score_name} of one seat of the row's policy at a table of the column's, over "
        f"{deal_count(games)}. No 95% interval reaches further than {reach:{style}} either way."
    )
    legend += truncation_mark(matrix["truncations"] / (games * len(rows) ** 2))
    header = ["", *map(str, range(1, len(rows) + 1))]
    return TextTable(f"Cross-play of {whose}", header, rows, legend)
