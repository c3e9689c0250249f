"""Whether an analysis's values come true, and whether regret ranks the players.

    python tests/benchmarks/analysis.py calibration GAME POLICY... [--against POLICY]
    python tests/benchmarks/analysis.py regret GAME JUDGE...

Each position is from its own fresh four-player game, at a step that is drawn before the deal.
"""

import argparse
import time
from itertools import count

import numpy as np
from scipy import stats

from rainbow_agents import choose
from rainbow_agents.analysis.analyze import Panel, one_policy
from rainbow_agents.analysis.positions import Position, tables_of
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.support.key_values import value_of

LATEST_STEP = 160
PLAYERS = "random", "heuristic", "expert"


def sampled(spec, options, name, against, wanted):
    """Positions of the policy's own games, their final scores, and how many were truncated."""
    names = [name] if against == "self" else [name, against]
    policies, found, scores, truncated = [one_policy(n, spec, options) for n in names], [], [], 0
    for part in count():
        if (size := min(wanted - len(found), 500)) == 0:
            break
        tables, games = tables_of(spec, options, policies, size), np.arange(size)
        tables.seed(part)
        seats = games % options.num_players
        tables.seating[:] = len(names) - 1
        tables.seating[games, seats] = 0
        stops, taken = np.random.default_rng(part).integers(LATEST_STEP, size=size), {}
        step = tables.batch.reset([derive_seed("analysis benchmark", part, n) for n in games])
        for depth in count():
            if not (playing := ~(step.terminated | step.truncated)).any():
                break
            for index in set(games[playing & (stops <= depth)].tolist()) - taken.keys():
                game = tables.batch.game(index)
                seat = int(seats[index]) if spec.simultaneous else game.actors[0]
                if not game.is_mid_move and tables.seating[index, seat] == 0:
                    taken[index] = Position(game, seat, tables.seated[0].memory[index, seat].copy())
            step = tables.batch.step(
                tables.choose(step, playing).reshape(tables.batch.action_shape)
            )
        found += taken.values()
        scores += [tables.batch.scores[index, each.seat] for index, each in taken.items()]
        truncated += int(step.truncated[list(taken)].sum())
    return found, np.array(scores), truncated


def estimate(values):
    mean, margin = np.mean(values), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{mean:.4f} [{mean - margin:.4f}, {mean + margin:.4f}]"


def analyses_of(name, positions, spec, options, against):
    """`against` is left to its default where that is the same, since a search refuses it."""
    panel = Panel(name, spec, options, None if against == "greedy" else against)
    return panel.analyze(lambda policy: positions)


def calibration(spec, options, name, against, games):
    positions, scores, truncated = sampled(spec, options, name, against, games)
    began = time.process_time()
    values = np.array(
        [own[0].value for own in analyses_of(name, positions, spec, options, against)]
    )
    print(
        f"{name}: predicted {values.mean():.4f}, scored {scores.mean():.4f}, "
        f"error {estimate(values - scores)}, {truncated} of {games} truncated, "
        f"{time.process_time() - began:.1f} s to analyze"
    )
    thirds = np.array_split(values.argsort(), 3)
    print("  by thirds:", *(f"{values[n].mean():.3f} for {scores[n].mean():.3f}" for n in thirds))


def regret(spec, options, judges, against, games):
    for player in PLAYERS:
        positions = [
            Position(g, s) for g, s, _ in sampled(spec, options, player, against, games)[0]
        ]
        moves = choose(player, [each.game for each in positions], [each.seat for each in positions])
        for judge in judges:
            regrets = [
                found[0].value - next(each.value for each in found if each.move == move)
                for found, move in zip(
                    analyses_of(judge, positions, spec, options, against), moves, strict=True
                )
            ]
            print(f"{player}, judged by {judge}: {estimate(regrets)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["calibration", "regret"])
    parser.add_argument("game")
    parser.add_argument("policies", nargs="+")
    parser.add_argument("--games", type=int, default=2000)
    parser.add_argument("--against", help='a policy or "self"; as for evaluate unless told')
    parser.add_argument("--option", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    spec = find_game(given.game)
    pairs = (each.split("=") for each in given.option)
    options = spec.options_type.from_dict({key: value_of(value) for key, value in pairs})
    against = given.against or ("self" if spec.cooperative else "greedy")
    if given.measure == "regret":
        regret(spec, options, given.policies, against, given.games)
    for name in given.policies if given.measure == "calibration" else ():
        calibration(spec, options, name, against, given.games)
