"""The ladder's table in docs/leaderboard.md: `python tests/benchmarks/ladder.py`."""

import argparse

from rainbow_agents import benchmark
from rainbow_agents.loading import agents_for, ladder, trained_for
from rainbow_agents.reports.cells import interval, style_of
from rainbow_envs.core.catalog import GAME_IDS, find_game


def print_ladder(spec, sizes, deals):
    left_out = {*agents_for(spec).SEARCHING, *trained_for(spec)}  # of suite 1's rungs
    names = [name for name in ladder(spec, 4) if name not in left_out]
    print(f"\n| `{spec.id}`: {spec.score_name} | {' | '.join(names)} |")
    print("|---" * (1 + len(names)) + "|")
    for players in sizes:
        (table,) = benchmark("random", game=spec.id, num_players=players, deals=deals)
        cells = {
            result.policy: interval(result.mean, result.ci95, style_of(spec))
            for result in table.results
        }
        print(f"| {players} players | {' | '.join(cells.get(name, '') for name in names)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deals", type=int, default=4000)
    parser.add_argument("--game", help="all, unless told")
    args = parser.parse_args()
    for game in [args.game] if args.game else GAME_IDS:
        print_ladder(find_game(game), range(2, 9), args.deals)
