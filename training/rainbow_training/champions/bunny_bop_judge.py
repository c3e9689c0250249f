"""The network that judges a table of Bunny Bop, as both versions train it."""

import numpy as np
import torch
from torch import nn

from rainbow_agents.bunny_bop.win_chances import SEAT_FACTS, TITLE, write_facts
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import kernel
from rainbow_training.torch_modules.layers import layers_of

WIDTH = 32  # of the hidden layers


class JudgeNet(nn.Module):
    def __init__(self, sample: torch.Tensor, first_width: int = WIDTH) -> None:
        super().__init__()
        self.center, self.spread = sample.mean(0), sample.std(0) + 1e-3
        self.layers = nn.Sequential(
            *(nn.Linear(sample.shape[1], first_width), nn.ReLU(inplace=True)),
            *(nn.Linear(first_width, WIDTH), nn.ReLU(inplace=True)),
            nn.Linear(WIDTH, 1),
        )

    def scores(self, facts: torch.Tensor) -> torch.Tensor:
        return torch.squeeze(self.layers((facts - self.center) / self.spread), -1)

    def to_layers(self) -> list[tuple[Array, Array]]:
        return layers_of(list(self.layers)[::2], self.center, self.spread)


def log_chances(scores: torch.Tensor) -> torch.Tensor:
    """Of each seat's win, and last of all of nobody's."""
    return nn.functional.pad(scores, (0, 1)).log_softmax(-1)


def facts_of(states: Array, styles: Array) -> Array:
    """`[game, seat, fact]`, with zeros for absent seats."""
    facts = np.zeros(styles.shape, SEAT_FACTS)
    _write_all_facts(states, styles, facts)
    return np.asarray(facts["row"])


@kernel(TITLE)
def _write_all_facts(states: Array, styles: Array, tables: Array) -> None:
    for game in range(len(states)):
        write_facts(states[game], styles[game], tables[game])
