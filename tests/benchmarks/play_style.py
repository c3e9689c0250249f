"""Where the cards and moves go in four-player games: the table in docs/champions.md."""

import argparse
import time
from collections import Counter

from rainbow_agents import evaluate


def style_of(name, games):
    totals = Counter()
    for seed in range(games):
        started = time.process_time()
        settings = {"games": 1, "seed": seed, "keep_replays": True, "magic_powers": "inert"}
        (result,) = evaluate("celestial-rainbows", name, **settings)
        totals["CPU seconds"] += time.process_time() - started
        view = result.best.final().view(0)
        totals.update(move.split()[0] for move in result.best.moves)
        totals["rows cleared"] += len(view.powers)
        in_rows = sum(len(row.cards + row.beneath) for row in view.rows)
        totals["cards lost to rows"] += in_rows + len(view.out_of_play) - view.built
    totals["cards lost to rows"] -= totals["last-resort"]
    return ", ".join(f"{key} {total / games:.2f}" for key, total in sorted(totals.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=200)
    games = parser.parse_args().games
    for name in ("heuristic", "teammate", "champion"):
        style_of(name, 1)  # compiles
        print(f"{name}: {style_of(name, games)}")
