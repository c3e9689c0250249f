"""The tables and the figure of "Open problems": `python tests/benchmarks/baselines.py FOLDER`.

FOLDER holds the runs that the page's commands make. Each figure is kept there, in
`figures-TRACK.json`, and is not played again.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from leaderboard import DOCS, markdown, replace_block
from matplotlib.figure import Figure

from rainbow_agents.benchmarks.definitions import ALONE, SUITES
from rainbow_agents.benchmarks.suites import seat
from rainbow_agents.evaluation.runners import LocalRunner
from rainbow_agents.loading import pool_entries
from rainbow_agents.reports.cells import Cell, interval, style_of
from rainbow_agents.reports.tables import short_name
from rainbow_envs.bunny_bop_v1 import SPEC as BUNNY
from rainbow_envs.celestial_rainbows_v0 import SPEC as CELESTIAL

SUITE = SUITES[3]
SELF_TAUGHT = {"RainbowPPO, no bonuses": "plain", "RainbowPPO": "ppo", "MAPPO": "mappo"}
#: Each track's table, its learned baselines' folders by name, and the built-ins to set beside them.
TRACKS = {
    "self-play": (
        (CELESTIAL, 4),
        {"stock MaskablePPO": "stock-self-play", **SELF_TAUGHT},
        ["heuristic", "expert", "ace"],
    ),
    "teamwork": (
        (CELESTIAL, 2),
        {"stock MaskablePPO": "stock-teamwork", **SELF_TAUGHT}
        | {"high-entropy self-play": "entropy", "Fictitious Co-Play": "co-play"}
        | {"recurrent, with the pool": "social"},
        ["heuristic", "ace", "teammate"],
    ),
    "rivals": (
        (BUNNY, 4),
        {"stock MaskablePPO": "stock-rivals", "RainbowPPO": "race", "with foresight": "foresight"},
        ["heuristic", "expert", "ace"],
    ),
    "memory": (
        (BUNNY, 4),
        {"stock MaskablePPO": "stock-memory", "RainbowPPO": "blank", "recurrent": "recalls"},
        ["heuristic", "ace"],
    ),
}


def measured(track, policy, are_seeds, workers):
    (spec, players), *_ = TRACKS[track]
    tables = seat(SUITE, policy, spec.id, players, SUITE.deals, are_seeds, {})
    [table] = [each for each in tables if each.track.name == track]
    found = table.play(LocalRunner(workers), progress=False)
    return found.seeds[0] if are_seeds else found.results[0].to_dict()


def figures_of(track, args):
    _, learned, built_in = TRACKS[track]
    entrants = {name: args.folder / runs for name, runs in learned.items()}
    for name, policy in (entrants | {f"`{name}`": name for name in built_in}).items():
        path = args.folder / f"figures-{track}.json"
        kept = json.loads(path.read_bytes()) if path.exists() else {}
        if name not in kept:
            kept[name] = measured(track, policy, name in learned, args.workers)
            path.write_text(json.dumps(kept), "utf-8")
        yield name, kept[name]


def references_of(track):
    (spec, players), *_ = TRACKS[track]
    [pool] = [each.against for each in SUITE.games[spec.id].tracks if each.name == track]
    known = SUITE.stored(spec.id, players)["best_responses"]
    return {name: known[name] for name in (pool_entries(spec, pool) if pool else [ALONE])}


def table_of(track, figures):
    (spec, _), *_ = TRACKS[track]
    style, known = style_of(spec), references_of(track).values()
    parts = ["share", "lowest_share"][: 1 + (len(known) > 1)]
    floor, best = (np.mean([each[key] for each in known]) for key in ("floor", "mean"))
    rows = [["`random`", f"{floor:{style}}", *["0%"] * len(parts)]]
    for name, figure in figures.items():
        shares = (interval(figure[part]["mean"], figure[part]["ci95"], ".0%") for part in parts)
        rows.append([name, Cell(figure, style), *shares])
    rows.append(["best known", f"{best:{style}}", *["100%"] * len(parts)])
    return markdown(["", spec.score_name, "share", "worst share"][: 2 + len(parts)], rows)


def responses_table():
    """How each partner fares with the policies that were tried beside it."""
    known, rows = references_of("teamwork"), []
    names = set.intersection(*(set(each["tried"]) for each in known.values()))
    scores = {name: [each["tried"][name]["mean"] for each in known.values()] for name in names}
    single = max(scores, key=lambda name: np.mean(scores[name]))
    for partner, each in known.items():
        own, tried = f"response to {short_name(partner)}", each["tried"]
        others = [name for name in names if name.startswith("response") and name != own]
        row = [each["floor"], tried[single]["mean"], np.mean([tried[n]["mean"] for n in others])]
        rows.append([f"`{short_name(partner)}`", *row, tried[own]["mean"], each["mean"]])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    header = ["partner", "`random`", single, "the others' responses", "its response", "best known"]
    return markdown(header, [[name, *(f"{x:.2f}" for x in row)] for name, *row in rows])


def draw(figures, path):
    canvas = Figure(figsize=(9, 5.6), layout="constrained")
    for axes, (track, own) in zip(canvas.subplots(2, 2).flat, figures.items(), strict=True):
        for row, (name, figure) in enumerate(own.items()):
            color, share = "gray" if name.startswith("`") else "#8a63e0", figure["share"]
            axes.barh(row, share["mean"], 0.6, color=color, alpha=0.55)
            axes.plot(share["ci95"], [row, row], color="black")
        axes.set_yticks(range(len(own)), [name.strip("`") for name in own])
        axes.set_xticks(
            [0, 0.25, 0.5, 0.75, 1], ["0%\nrandom", "25%", "50%", "75%", "100%\nbest known"]
        )
        axes.set(title=track, xlim=(0, 1.05), ylim=(len(own) - 0.5, -0.5))
        axes.axvline(1, color="black", linestyle=":")
        axes.spines[["top", "right"]].set_visible(False)
    canvas.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--track", choices=TRACKS, help="play only this one, and write nothing")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    figures = {name: dict(figures_of(name, args)) for name in TRACKS if args.track in (None, name)}
    for name, own in figures.items():
        print(text := table_of(name, own), end="\n\n")
        if not args.track:
            replace_block(DOCS / "open-problems.md", name, text)
    if not args.track:
        replace_block(DOCS / "open-problems.md", "responses", responses_table())
        draw(figures, DOCS / "images" / "open-problems.png")
