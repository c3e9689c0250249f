"""Training steps a second of a user's copy of `shared`, beside the built-in one.

python tests/benchmarks/custom_network.py
"""

import statistics
import tempfile

import torch
from torch import nn

from rainbow_training import train

SETTINGS = {"steps": 500_000, "threads": 1, "evaluations": 2, "evaluation_games": 200}


class Copy(nn.Module):
    def __init__(self, encoding):
        super().__init__()
        self.register_buffer("scale", (3 / torch.tensor(encoding.observation.high)).clamp(max=1))
        self.trunk = nn.Sequential(
            *(nn.Linear(len(self.scale), 128), nn.ReLU(inplace=True)),
            *(nn.Linear(128, 128), nn.ReLU(inplace=True)),
        )
        self.logits, self.value = nn.Linear(128, encoding.num_actions), nn.Linear(128, 1)

    def forward(self, observation):
        features = self.trunk(observation * self.scale)
        return self.logits(features), self.value(features)


def rate(network):
    with tempfile.TemporaryDirectory() as folder:
        run = train("celestial-rainbows", folder, network=network, **SETTINGS)
    return run.steps / run.seconds


if __name__ == "__main__":
    pairs = [(rate("shared"), rate(Copy)) for _ in range(3)]
    for ours, theirs in pairs:
        print(f"built-in {ours:,.0f}, copy {theirs:,.0f} steps a second")
    print(f"median ratio {statistics.median(theirs / ours for ours, theirs in pairs):.2f}")
