"""Learn to imitate the players of a dataset, and measure the clone beside them. Needs torch.

rainbow collect celestial-rainbows heuristic --games 20000 --out heuristic.npz
python behavior_cloning.py heuristic.npz
"""

import argparse
import json

import numpy as np
import torch
from torch import nn

from rainbow_agents import evaluate
from rainbow_training import torch_policy

parser = argparse.ArgumentParser(description="Clone the players of a dataset.")
parser.add_argument("dataset", help="a file from rainbow collect")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--games", type=int, default=4000, help="to measure the clone on")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)

with np.load(args.dataset) as data:
    metadata = json.loads(data["metadata"].item())
    observations = torch.from_numpy(data["observation"])
    masks = torch.from_numpy(data["action_mask"]).bool()
    actions = torch.from_numpy(data["action"])
choices = (masks.sum(1, dtype=torch.uint8) > 1).nonzero()[:, 0]  # a forced action teaches nothing


class Clone(nn.Module):
    def __init__(self, width: int = 256) -> None:
        super().__init__()
        self.register_buffer("scale", (3 / observations.amax(0)).clamp(max=1))
        self.layers = nn.Sequential(
            *(nn.Linear(observations.shape[1], width), nn.ReLU()),
            *(nn.Linear(width, width), nn.ReLU()),
            nn.Linear(width, masks.shape[1]),
        )

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return self.layers(observation * self.scale)


clone = Clone()
batches = -(-len(choices) // 512)
optimizer = torch.optim.AdamW(clone.parameters(), fused=True)
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, args.epochs * batches)
for epoch in range(args.epochs):
    agreed = 0
    for rows in choices[torch.randperm(len(choices))].tensor_split(batches):
        logits = clone(observations[rows].float()).masked_fill(~masks[rows], -torch.inf)
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, actions[rows]).backward()
        optimizer.step()
        schedule.step()
        agreed += int((logits.argmax(1) == actions[rows]).sum())
    print(f"epoch {epoch + 1}: the same action in {agreed / len(choices):.1%} of choices")

game, options = metadata["game"], metadata["options"]
# It learned from every seat. Those of a study are no policies.
teachers = {name: name for name in metadata["policies"] if name not in ("", "people")}
policies = {"clone": torch_policy(clone, game, **options), **teachers}
for result in evaluate(game, policies, games=args.games, **options):
    low, high = result.ci95
    print(f"{result.policy}: {result.mean:.3f} [{low:.3f}, {high:.3f}]")
