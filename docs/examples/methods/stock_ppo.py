"""The benchmark's stock baseline: sb3-contrib's MaskablePPO, with none of our learner."""

import argparse
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO

from rainbow_training import export_policy, make_vec_env

TABLES = {
    "self-play": ("celestial-rainbows", {"magic_powers": "inert"}),
    "teamwork": ("celestial-rainbows", {"magic_powers": "inert", "num_players": 2}),
    "rivals": ("bunny-bop-v1", {"others": "greedy"}),
    "memory": ("bunny-bop-v1", {"others": "greedy", "memory": False}),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("track", choices=TABLES)
parser.add_argument("out", type=Path, help="the folder for seed-N.safetensors")
parser.add_argument("--steps", type=int, default=1_000_000)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

torch.set_num_threads(1)  # a network this small is fastest on one thread
game, table = TABLES[args.track]
env = make_vec_env(game, 128, seed=args.seed, reward="cards", **table)
# SB3's defaults, but for batches that suit 128 games, and an entropy bonus.
settings = {
    "n_steps": 32,
    "batch_size": 512,
    "n_epochs": 4,
    "learning_rate": 1e-3,
    "ent_coef": 0.01,
}
model = MaskablePPO("MlpPolicy", env, seed=args.seed, device="cpu", **settings).learn(args.steps)
args.out.mkdir(parents=True, exist_ok=True)
export_policy(model, args.out / f"seed-{args.seed}.safetensors", game)
