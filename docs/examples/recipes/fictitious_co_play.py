"""Fictitious Co-Play: train beside the early, middle and late checkpoints of several seeds."""

import argparse

from rainbow_agents import evaluate
from rainbow_training import train

GAME, PARTNERS = "celestial-rainbows", 3
TABLE = {"num_players": 2, "magic_powers": "inert"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", help="the folder for the runs")
parser.add_argument("--steps", type=int, default=600_000, help="for each run")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--games", type=int, default=4000, help="for each score")
parser.add_argument("--config", help="a TOML file of further settings")
args = parser.parse_args()

settings = {"steps": args.steps, "config": args.config, "options": TABLE}
settings |= {"network": "shared", "bonuses": {}}
first = (PARTNERS + 1) * args.seed
for seed in range(first, first + PARTNERS):
    folder = f"{args.out}/partners/seed-{seed}"
    self_play = train(GAME, folder, seed=seed, keep_checkpoints=3, **settings)

population = f"{args.out}/partners/*/checkpoints/*"
co_play = train(GAME, f"{args.out}/co-play", seed=first + PARTNERS, others=population, **settings)

# Neither has met these partners.
for name, run in {"self-play": self_play, "co-play": co_play}.items():
    (result,) = evaluate(GAME, run.path, against="held-out", games=args.games, **TABLE)
    print(f"{name}: {result.mean:.3f}", [round(end, 3) for end in result.ci95], *result.caveats)
