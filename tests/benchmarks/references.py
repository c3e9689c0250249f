"""Measure what suite 3's shares rest on: the floor and the best known score of each pairing.

    python tests/benchmarks/references.py FILE TRACK [POLICY...] [--responses FOLDER]

FILE keeps every score, so this can be run in stages. A policy that does not search plays the
suite's own deals. A search plays `--search-deals` fresh ones, which differ for each partner or
rival. With `--responses`, from `responses.py`, every response meets every partner, and a search
that knows the partner is added to its own. The shipped file is frozen, so give another.
"""

import argparse
import json
import math
from dataclasses import replace
from pathlib import Path

from responses import KnowingSearch

from rainbow_agents.benchmarks.definitions import ALONE, SUITES
from rainbow_agents.evaluation.evaluate import player_from, players_from, results_of
from rainbow_agents.evaluation.matches import CHUNK_GAMES, Match, Player
from rainbow_agents.evaluation.runners import LocalRunner
from rainbow_agents.reports.tables import short_name
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.outputs import write_atomically

SUITE, VERSION = SUITES[3], 1
#: `memory` has the same rivals as `rivals`, and so the same references.
TRACKS = {
    track.name: (find_game(game), track)
    for game, entry in SUITE.games.items()
    for track in entry.tracks
    if track.has_memory
}


class WideMatch(Match):
    """A search plays more quickly with many games at once."""

    def chunks(self):
        firsts = range(0, self.games, CHUNK_GAMES)
        return [range(first, min(first + CHUNK_GAMES, self.games)) for first in firsts]


def candidates(spec, options, others, args):
    yield from players_from(args.policies, spec, options) if args.policies else []
    for run in sorted(args.responses.iterdir()) if args.responses else []:
        yield player_from(run, spec, options, name := f"response to {run.name}")
        if args.budget and run.name == short_name(others.name):
            yield Player(f"{name}, with search", KnowingSearch(run, others.name, args.budget))


def measured(match, args):
    if getattr(match.player.policy, "cheats", False):
        raise SystemExit("a policy that cheats is no reference")
    if getattr(match.player.policy, "wants_games", False):
        match = replace(match, games=args.search_deals, deals=f"references {against(match)}")
    (result,) = results_of([match], LocalRunner(args.workers), progress=False)
    rounded = {"mean": round(result.mean, 6), "ci95": [round(end, 4) for end in result.ci95]}
    return rounded | {"deals": result.deals, "truncations": result.truncations}


def against(match):
    return match.others.name if match.others else ALONE


def note(path, match, score):
    """Read anew, since another stage may be running. A pairing has a line of its own."""
    tables = json.loads(path.read_bytes())["tables"] if path.exists() else {}
    table = tables.setdefault(f"{match.spec.id} {match.options.num_players}p", {})
    known = table.setdefault("best_responses", {})
    tried = known.get(against(match), {}).get("tried", {}) | {match.player.name: score}
    best = max(tried, key=lambda name: tried[name]["mean"])
    known[against(match)] = {"policy": best, "mean": tried[best]["mean"], "tried": tried}
    if SUITE.floor in tried:
        known[against(match)]["floor"] = tried[SUITE.floor]["mean"]

    def text(value, depth):
        if not isinstance(value, dict) or "policy" in value:
            return json.dumps(value)
        lines = (f"{' ' * depth} {json.dumps(k)}: {text(v, depth + 1)}" for k, v in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{' ' * depth}}}"

    write_atomically(path, text({"version": VERSION, "tables": tables}, 0) + "\n")


def main(args):
    spec, track = TRACKS[args.track]
    games, deals = math.ceil(track.deals * SUITE.deals), f"benchmark {SUITE.number}"
    for players in [size] if (size := track.players or args.players) else SUITE.players:
        options = SUITE.options(spec, players)
        for others in players_from(track.against, spec, options) if track.against else [None]:
            if args.only and short_name(others.name) not in args.only:
                continue
            for player in candidates(spec, options, others, args):
                kind = WideMatch if isinstance(player.policy, KnowingSearch) else Match
                match = kind(spec, options, player, others, games, deals, rotate=track.rotate)
                note(args.file, match, score := measured(match, args))
                print(f"{players} players, {match.title}: {score}", flush=True)


if __name__ == "__main__":
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("track", choices=TRACKS)
    parser.add_argument("policies", nargs="*", metavar="POLICY")
    parser.add_argument("--players", type=int, choices=SUITE.players, help="both, unless told")
    parser.add_argument("--only", nargs="+", metavar="MEMBER", help="of the held-out players")
    parser.add_argument("--responses", type=Path, metavar="FOLDER")
    parser.add_argument("--budget", type=float, default=1, help="of a response's search, or 0")
    parser.add_argument("--search-deals", type=int, default=1000)
    parser.add_argument("--workers", type=int)
    main(parser.parse_args())
