"""Reward shaping: in Bunny Bop only the winner is paid, so pay for the way there too."""

import argparse

from rainbow_agents import evaluate
from rainbow_training import train

GAME = "bunny-bop-v1"


def pay_for_safe_cards(steps):
    """A card that lands is worth less if it lets a rival play. It fades as the run goes on."""
    worth = 0.1 * steps.events["landed"] - 0.05 * steps.events["gave_next_color"]
    return worth * (1 - steps.progress)


METHODS = {
    "wins alone": {},
    "bonuses": {"bonuses": {"landed": {"amount": 0.1, "until": 1}}},
    "shaping": {"shaping": pay_for_safe_cards},
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", help="the folder for the runs")
parser.add_argument("--steps", type=int, default=1_000_000, help="for each run")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--games", type=int, default=4000, help="for each score")
parser.add_argument("--config", help="a TOML file of further settings")
args = parser.parse_args()

settings = {"steps": args.steps, "seed": args.seed, "config": args.config}
for name, method in METHODS.items():
    run = train(GAME, f"{args.out}/{name}", options={"reward": "win"}, **settings, **method)
    (result,) = evaluate(GAME, run.path, against="greedy", games=args.games)
    print(f"{name}: {result.mean:.3f}", [round(end, 3) for end in result.ci95], *result.caveats)
