"""MAPPO beside PPO: the critic sees every hand and the deck, and the policy does not."""

import argparse

from rainbow_agents import evaluate
from rainbow_training import train

GAME = "celestial-rainbows"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", help="the folder for the runs")
parser.add_argument("--steps", type=int, default=1_000_000, help="for each run")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--games", type=int, default=4000, help="for each score")
parser.add_argument("--config", help="a TOML file of further settings")
args = parser.parse_args()

settings = {"steps": args.steps, "seed": args.seed, "config": args.config, "bonuses": {}}
for name, critic in {"ppo": "observation", "mappo": "state"}.items():
    run = train(GAME, f"{args.out}/{name}", network="shared", critic=critic, **settings)
    (result,) = evaluate(GAME, run.path, games=args.games)
    print(f"{name}: {result.mean:.3f}", [round(end, 3) for end in result.ci95], *result.caveats)
