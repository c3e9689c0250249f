"""The leaderboard and the pools in the docs: `python tests/benchmarks/leaderboard.py [POLICY...]`.

It plays the built-ins that do not search, and each POLICY in the games that have it.
"""

import argparse
import re
from pathlib import Path

from rainbow_agents import benchmark
from rainbow_agents.benchmarks.definitions import SUITES
from rainbow_agents.loading import agents_for, ladder, pool_entries
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_agents.policies.held_out import TRAINING_POOLS
from rainbow_agents.reports.cells import PERCENT, Cell, interval, style_of
from rainbow_agents.reports.tables import short_name
from rainbow_envs.core.catalog import find_game

DOCS = Path(__file__).parents[2] / "docs"
SUITE = SUITES[2]


def markdown(header, rows):
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def cells(spec, track, result):
    found = {track: Cell(result.to_dict(), style_of(spec))}
    if result.share:
        found["share"] = interval(result.share["mean"], result.share["ci95"], PERCENT)
    if worst := result.lowest:
        found["worst"] = f"{Cell(worst, style_of(spec))}, {short_name(worst['against'])}"
    return found


def rows_of(spec, size, names, deals, workers):
    """By policy: its mean on the last track, which orders the rows, and its cells."""
    settings = {"game": spec.id, "num_players": size, "deals": deals, "workers": workers}
    note = "" if deals == SUITE.deals else f", `--deals {deals}`"
    rows = {}
    for table in benchmark(names, suite=2, progress=True, **settings) if names else []:
        for result in table.results:
            _, row = rows.get(result.policy, (0, {"": f"`{result.policy}`{note}"}))
            rows[result.policy] = result.mean, row | cells(spec, table.track, result)
    return list(rows.values())


def leaderboard(spec, size, args):
    searching = agents_for(spec).SEARCHING
    quick = [name for name in ladder(spec, size) if name not in searching]
    slow = [name for name in args.searching if name.partition("@")[0] in [*quick, *searching]]
    rows = rows_of(spec, size, quick, args.deals, args.workers)
    rows += rows_of(spec, size, slow, args.search_deals or args.deals, args.workers)
    ranked = [row for _, row in sorted(rows, key=lambda entry: -entry[0])]
    header = [f"`{spec.id}`, {size} players", *list(ranked[0])[1:]]
    return markdown(header, [row.values() for row in ranked])


def described(entry):
    """A class's first line, or the `about` in a weights file's notes."""
    if isinstance(entry, str):
        return Network.load(SHIPPED / entry).notes.get("about", "A trained network.")
    return entry.__doc__.splitlines()[0]


def players(spec, pools):
    entries = [item for pool in pools for item in pool_entries(spec, pool).items()]
    rows = [[f"`{name}`", described(entry).removesuffix(".")] for name, entry in entries]
    return markdown([f"`{spec.id}`", "style"], rows) if rows else ""


def replace_block(path, name, text):
    pattern = rf"(<!-- {name} -->\n).*?(<!-- end -->)"
    page, count = re.subn(
        pattern, lambda found: f"{found[1]}{text}\n{found[2]}", path.read_text("utf-8"), flags=re.S
    )
    assert count == 1, name
    path.write_text(page, "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("searching", nargs="*", metavar="POLICY", help="more, such as champion@0")
    parser.add_argument("--deals", type=int, default=SUITE.deals)
    parser.add_argument("--search-deals", type=int, help="fewer for each POLICY")
    parser.add_argument("--game", help="both, unless told")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--write", action="store_true", help="put the tables into the pages")
    args = parser.parse_args()
    for spec in map(find_game, [args.game] if args.game else SUITE.games):
        boards = [leaderboard(spec, n, args) for n in SUITE.players]
        blocks = [("leaderboard", "leaderboard", "\n\n".join(boards))]
        blocks += [("pools", pools[0], players(spec, pools)) for pools in TRAINING_POOLS.items()]
        for page, name, text in blocks:
            print(text, end="\n\n")
            if args.write and text:
                replace_block(DOCS / f"{page}.md", f"{name} {spec.id}", text)
