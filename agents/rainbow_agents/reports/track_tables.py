"""Suite 2's tracks as tables of plain text cells, for the terminal, the report and the docs."""

from typing import Any

from rainbow_agents.benchmarks.tracks import HeldOutResult, TrackResults
from rainbow_agents.evaluation.results import TableResults
from rainbow_agents.reports.tables import (
    caveats,
    differences_table,
    figure,
    marked_figure,
    seeds_table,
    summary_tables,
    truncation_note,
)
from rainbow_agents.reports.terminal import TextTable
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.spec import GameSpec

_HOW_TO_READ_SHARES = (
    "A share is of the best known response to that partner, so it can pass 100%. "
    "IQM is the mean of the middle half of the partners."
)


def track_title(table: TrackResults) -> str:
    return f"{table.track}: {find_game(table.game).title}, {table.options['num_players']} players"


def deals_played(table: TableResults) -> str:
    first = table.results[0]
    return f"{first.deals:,} deals" + (" with each" if isinstance(first, HeldOutResult) else "")


def held_out_results(table: TrackResults) -> list[HeldOutResult]:
    return [result for result in table.results if isinstance(result, HeldOutResult)]


def main_tables(table: TrackResults) -> list[TextTable]:
    """The track's figures, and the method's if the policies are its seeds."""
    spec, results = find_game(table.game), held_out_results(table)
    players, title = table.options["num_players"], f"{track_title(table)}, {deals_played(table)}"
    if results:
        first = _headlines(spec, results, players)
    else:
        first = summary_tables(spec, players, table.results)[0]
    first = first._replace(title=title)
    if not table.seeds:
        return [first]
    method = seeds_table(spec, table.seeds)
    if results:
        rows = [_headline(spec, entry) for entry in table.seeds]
        method = method._replace(header=["figure", *first.header[1:]], rows=rows)
    return [first, method]


def detail_tables(table: TrackResults) -> list[TextTable]:
    spec, results = find_game(table.game), held_out_results(table)
    if not results:
        return summary_tables(spec, table.options["num_players"], table.results)[1:]
    tables = [_with_each(spec, result) for result in results]
    return [*tables, differences_table(spec, results)] if len(results) > 1 else tables


def share_figure(share: dict[str, Any]) -> str:
    low, high = share["ci95"]
    return f"{share['mean']:.1%} [{low:.1%}, {high:.1%}]"


def short_name(name: str) -> str:
    """A held-out player's, where that goes without saying."""
    return name.removeprefix("held-out/")


def _headline(spec: GameSpec, entry: dict[str, Any]) -> list[str]:
    worst = f"{marked_figure(spec, entry['lowest'])} ({short_name(entry['lowest']['against'])})"
    row = [entry["policy"], marked_figure(spec, entry), worst]
    if lowest := entry.get("lowest_share"):
        worst = f"{share_figure(lowest)} ({short_name(lowest['against'])})"
        row += [share_figure(entry["share"]), worst]
    return row


def _headlines(spec: GameSpec, results: list[HeldOutResult], players: int) -> TextTable:
    average = "IQM" if spec.cooperative else "mean"
    header = ["policy", f"{spec.score_name}, {average} [95%]", "worst [95%]"]
    rows = [_headline(spec, result.to_dict()) for result in results]
    if not spec.cooperative:
        note = f"Par is {1 / players:.0%}."
    elif results[0].share:
        header, note = [*header, "share, IQM [95%]", "worst share [95%]"], _HOW_TO_READ_SHARES
    else:
        note = "No best responses are known for this table, so there are no shares."
    return TextTable("", header, rows, f"{note} {caveats(spec, results)}".strip())


def _with_each(spec: GameSpec, result: HeldOutResult) -> TextTable:
    word, who = ("beside", "partner") if spec.cooperative else ("against", "rival")
    header, rows = [who, f"{spec.score_name} [95%]"], []
    for entry in result.each:
        rows.append([short_name(entry["against"]), marked_figure(spec, entry)])
        if best := entry.get("best_response"):
            rows[-1] += [share_figure(entry["share"]), f"{best['mean']:.2f} ({best['policy']})"]
    header += ["share [95%]", "best known response"] if result.share else []
    return TextTable(f"{result.policy} {word} each held-out {who}", header, rows)


def matrix_table(spec: GameSpec, whose: str, matrix: dict[str, Any]) -> TextTable:
    """The columns are numbered as the rows, so that a dozen of them fit a page."""
    rows, reach = [], 0.0
    listed = zip(matrix["policies"], matrix["means"], matrix["ci95"], strict=True)
    for number, (name, means, intervals) in enumerate(listed, 1):
        rows.append([f"{number} {short_name(name)}", *(_bare(spec, mean) for mean in means)])
        for mean, (low, high) in zip(means, intervals, strict=True):
            reach = max(reach, mean - low, high - mean)
    games = matrix["games"]
    note = (
        f"The {spec.score_name} of one seat of the row's policy at a table of the column's, over "
        f"{games:,} deals. No 95% interval reaches further than {_bare(spec, reach)} either way."
    )
    if truncated := truncation_note(matrix["truncations"], games * len(rows) ** 2):
        note += f" ({truncated})"
    header = ["", *map(str, range(1, len(rows) + 1))]
    return TextTable(f"Cross-play of {whose}", header, rows, note)


def _bare(spec: GameSpec, mean: float) -> str:
    return figure(spec, mean, (mean, mean)).partition(" ")[0]
