"""A network of your own: the eight colors of Celestial Rainbows attend to each other."""

import argparse

import torch
from torch import nn

from rainbow_agents import evaluate
from rainbow_training import train

GAME, WIDTH = "celestial-rainbows", 32
BY_COLOR = "face_down", "face_up", "rows", "beneath", "known", "unseen", "picked_color"


class Attention(nn.Module):
    def __init__(self, encoding):
        super().__init__()
        self.encoding = encoding
        card_actions = encoding.actions.slices["partner"].stop  # these come in rows of eight colors
        self.register_buffer("high", torch.tensor(encoding.observation.high).float())
        self.colors = nn.Parameter(0.2 * torch.randn(8, WIDTH))
        self.embed, self.context = nn.LazyLinear(WIDTH), nn.Linear(len(self.high), WIDTH)
        self.attend = nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, dropout=0, batch_first=True)
        self.card_logits = nn.Linear(WIDTH, card_actions // 8)
        self.other_logits = nn.Linear(8 * WIDTH, encoding.num_actions - card_actions)
        self.value = nn.Linear(8 * WIDTH, 1)

    def forward(self, observation):
        fields, rows = self.encoding.decode(observation), observation.shape[0]
        columns = torch.cat([fields[name].reshape(rows, -1, 8) for name in BY_COLOR], 1).mT
        tokens = self.embed(columns) + self.colors + self.context(observation / self.high)[:, None]
        tokens = self.attend(tokens)
        table = tokens.flatten(1)
        logits = torch.cat([self.card_logits(tokens).mT.flatten(1), self.other_logits(table)], 1)
        return logits, self.value(table)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", help="the folder for the runs")
parser.add_argument("--steps", type=int, default=1_000_000, help="for each run")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--games", type=int, default=4000, help="for each score")
parser.add_argument("--config", help="a TOML file of further settings")
args = parser.parse_args()

settings = {"steps": args.steps, "seed": args.seed, "config": args.config, "bonuses": {}}
for name, network in {"shared": "shared", "attention": Attention}.items():
    run = train(GAME, f"{args.out}/{name}", network=network, **settings)
    (result,) = evaluate(GAME, run.path, games=args.games)
    print(f"{name}: {result.mean:.3f}", [round(end, 3) for end in result.ci95], *result.caveats)
