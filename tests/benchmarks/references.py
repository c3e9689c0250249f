"""Measure what suite 2 stores: the held-out players' cross-play, and the best known responses.

    python tests/benchmarks/references.py [RESPONDER...] [--train MINUTES --start POLICY]

Each partner's candidates are the built-ins that do not search, the partner itself, each RESPONDER
(`champion@0`, a run folder), and with `--train` a policy trained beside that partner alone. The
best is picked on one series of deals and measured on another, and neither is the suite's.
What is stored stays unless it is beaten, or was measured on fewer deals than are asked for, so
this can be run in stages. A RESPONDER is always played anew, and so is everything with `--afresh`.
"""

import argparse
import json
import shlex
import sys
import tempfile
from pathlib import Path

from rainbow_agents.benchmarks import tracks
from rainbow_agents.benchmarks.definitions import SUITES
from rainbow_agents.evaluation.evaluate import player_from, players_from, rows_of_results
from rainbow_agents.evaluation.matches import Match
from rainbow_agents.evaluation.runners import LocalRunner
from rainbow_agents.loading import HELD_OUT, agents_for, ladder
from rainbow_envs import __version__
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.outputs import write_atomically

SUITE, VERSION = SUITES[2], 1


def played(args, spec, options, rows, columns, games, deals):
    matches = [
        [Match(spec, options, one, others, games, deals, rotate=False) for others in columns]
        for one in rows
    ]
    return rows_of_results(matches, LocalRunner(args.workers), True)


def trained_beside(spec, options, partner, args):
    """The one use of a held-out player in training. Its result is measured and thrown away."""
    from rainbow_training.runs.configuring import make_config
    from rainbow_training.runs.folder import RunFolder
    from rainbow_training.runs.participants import Participants
    from rainbow_training.runs.starting import Session

    rules = {"num_players": options.num_players, **SUITE.games[spec.id].options}
    settings = {"minutes": args.train, "others": ["greedy"], "options": rules}
    settings |= {"start": args.start, "snapshots": 0}
    config = make_config(spec.id, "quick", args.config, settings)
    other, examiner = (player_from(partner.name, spec, config.options).policy for _ in range(2))
    participants = Participants.of(config)
    seats = {"others": [(other, 1.0)], "examiners": [(examiner, 1.0)]}
    participants.tables[:] = [table._replace(**seats) for table in participants.tables]
    with tempfile.TemporaryDirectory() as folder:
        run = Session(config, participants, True, lambda _: False).begin(
            RunFolder(Path(folder)), False
        )
        return player_from(run.path, spec, options, f"{args.start} trained {args.train:g} min")


def best_response(spec, options, partner, stored, args):
    is_current = stored.get("picked_on", 0) >= args.deals
    tried = stored["tried"] if is_current else {}
    built_in = [
        name for name in ladder(spec, options.num_players) if name not in agents_for(spec).SEARCHING
    ]
    names = [name for name in [*built_in, partner.name] if name not in tried] + args.responders
    candidates = players_from([*dict.fromkeys(names)], spec, options) if names else []
    candidates += [trained_beside(spec, options, partner, args)] if args.train else []
    if any(getattr(policy, "cheats", False) for _, policy in candidates):
        sys.exit("a policy that cheats is no response")
    if not candidates:
        return stored
    deals = stored["picked_on"] if is_current else args.deals
    results = played(args, spec, options, candidates, [partner], deals, "picking best responses")
    tried |= {result.policy: round(result.mean, 4) for (result,) in results}
    best, fresh = max(tried, key=tried.get), {player.name: player for player in candidates}
    if is_current and best == stored["policy"] and best not in fresh:
        return stored
    player = fresh.get(best) or player_from(best, spec, options)
    [[result]] = played(
        args, spec, options, [player], [partner], 2 * deals, "measuring best responses"
    )
    return {
        "policy": best,
        "mean": round(result.mean, 4),
        "ci95": [round(end, 4) for end in result.ci95],
        "picked_on": deals,
        "measured_on": result.deals,
        "tried": tried,
    }


def cross_play(spec, options, held_out, stored, args):
    names = [player.name for player in held_out]
    if stored.get("policies") == names and stored["games"] >= args.matrix_deals:
        return stored
    matrix = played(
        args, spec, options, held_out, held_out, args.matrix_deals, "held-out cross-play"
    )
    text = json.dumps(tracks.matrix_entry(matrix))
    return json.loads(text, parse_float=lambda number: round(float(number), 4))


def save(known):
    """With a line for each matrix and each partner, so that a change can be read."""

    def text(value, depth):
        if not isinstance(value, dict) or "policy" in value or "means" in value:
            return json.dumps(value)
        lines = (f"{' ' * depth} {json.dumps(k)}: {text(v, depth + 1)}" for k, v in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{' ' * depth}}}"

    write_atomically(SUITE.references, text(known, 0) + "\n")


def main(args):
    known = {"tables": {}} if args.afresh else json.loads(SUITE.references.read_bytes())
    commands = [*known.get("commands", []), shlex.join(["references.py", *sys.argv[1:]])]
    header = {"version": VERSION, "release": __version__, "commands": commands}
    known = header | {"tables": known["tables"]}
    for spec in map(find_game, [args.game] if args.game else SUITE.games):
        for players in [args.players] if args.players else SUITE.players:
            options = SUITE.options(spec, players)
            held_out = players_from(HELD_OUT, spec, options)
            table = known["tables"].setdefault(f"{spec.id} {players}p", {})
            matrix = table.get("cross_play", {})
            table["cross_play"] = cross_play(spec, options, held_out, matrix, args)
            save(known)
            for partner in held_out if spec.cooperative else []:
                responses = table.setdefault("best_responses", {})
                best = best_response(spec, options, partner, responses.get(partner.name, {}), args)
                responses[partner.name] = best
                print(f"{players} players, {partner.name}: {best['mean']} by {best['policy']}")
                save(known)


def arguments(words=None):
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("responders", nargs="*", metavar="RESPONDER")
    parser.add_argument("--game", help="both, unless told")
    parser.add_argument("--players", type=int, choices=SUITE.players)
    parser.add_argument("--deals", type=int, default=2000, help="to pick; twice as many to measure")
    parser.add_argument("--matrix-deals", type=int, default=1000)
    parser.add_argument("--train", type=float, metavar="MINUTES", help="for each partner and size")
    parser.add_argument("--start", default="expert", help="the policy that --train begins with")
    parser.add_argument("--config", help="a TOML file of settings for --train")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--afresh", action="store_true")
    return parser.parse_args(words)


if __name__ == "__main__":
    main(arguments())
