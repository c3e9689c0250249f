"""PSRO: each round adds a best response to the Nash mixture of the population so far."""

import argparse

import numpy as np
from scipy.optimize import linprog

from rainbow_agents import cross_play, evaluate, mixture
from rainbow_training import train

GAME, ROUNDS, TABLE = "bunny-bop-v1", 4, {"num_players": 2}


def nash_weights(payoffs):
    """The mixture that no member beats, in a symmetric zero-sum game."""
    size = len(payoffs)
    solved = linprog(np.zeros(size), payoffs, np.zeros(size), np.ones((1, size)), [1])
    return solved.x.clip(0)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", help="the folder for the runs")
parser.add_argument("--steps", type=int, default=600_000, help="for each run")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--games", type=int, default=4000, help="for each score")
parser.add_argument("--config", help="a TOML file of further settings")
args = parser.parse_args()

population, weights = ["random"], [1.0]
for number in range(1, ROUNDS + 1):
    nash = mixture(dict(zip(population, weights, strict=True)))
    settings = {"steps": args.steps, "seed": ROUNDS * args.seed + number, "config": args.config}
    settings |= {"start": population[-1]} if number > 1 else {}
    run = train(GAME, f"{args.out}/round-{number}", others=nash, options=TABLE, **settings)

    # Par is a half. The response's lead is a lower bound on the mixture's exploitability.
    (result,) = evaluate(GAME, run.path, against=nash, games=args.games, seed=number, **TABLE)
    low, high = (max(0, end - 0.5) for end in result.ci95)
    lead = f"{max(0, result.mean - 0.5):.1%} [{low:.1%}, {high:.1%}]"
    print(f"round {number}: exploitability {lead}", *result.caveats)

    population.append(str(run.path))
    matrix = cross_play(GAME, population, games=args.games // 4, **TABLE)
    wins = np.array([[each.mean for each in row] for row in matrix])
    weights = nash_weights(wins - wins.T)
print("weights:", ", ".join(f"{name} {w:.2f}" for name, w in zip(population, weights, strict=True)))
