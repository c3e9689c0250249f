"""The expert's network, which treats all rivals alike, and is stored as a plain perceptron."""

import numpy as np
import torch
from torch import nn

from rainbow_envs.core.cards import WILD
from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.record import Array
from rainbow_training.torch_modules.layers import layers_of

RIVAL_WIDTH, TABLE_WIDTH, LAST_WIDTH = 24, 192, 128
SILENCE = 100.0  # taken off a unit's input, which no weights make up for


class ExpertNet(nn.Module):
    """One set of units looks at each rival in turn, and another at the rivals' sum."""

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        at = encoding.decode(np.arange(encoding.observation.size))
        each = np.column_stack([at["held"], at["cards_left"], at["pile_sizes"]])
        common = (at[name] for name in ("top", "wanted", "under", "flips", "heights", "idle"))
        own = np.concatenate([*map(np.ravel, common), each[0]])
        rivals = np.hstack([at["rival_tops"], at["rival_flips"], each[1:]])
        self._columns = np.concatenate([own, rivals.ravel()])
        self._own, self._rivals = len(own), rivals.shape
        scale = 1 / np.maximum(encoding.observation.high[self._columns] / 2, 1)
        self._scale = torch.tensor(scale, dtype=torch.float32)

        self.rival = nn.Linear(rivals.shape[1], RIVAL_WIDTH, bias=False)
        self.context = nn.Linear(len(own), RIVAL_WIDTH)
        self.table = nn.Linear(len(own) + rivals.shape[1], TABLE_WIDTH)
        self.last = nn.Linear(TABLE_WIDTH + RIVAL_WIDTH, LAST_WIDTH)
        self.moves = nn.Linear(LAST_WIDTH, encoding.num_actions)

    def _first_layer(self, seen: Array) -> tuple[torch.Tensor, torch.Tensor]:
        """Affine in `seen`. An absent rival shows every color and the wild, and is silenced."""
        inputs = torch.from_numpy(seen.take(self._columns, axis=1)).float().mul_(self._scale)
        own = inputs[:, : self._own].contiguous()
        rivals = inputs[:, self._own :].unflatten(1, self._rivals).contiguous()
        summed = rivals.sum(dim=1)
        summed[:, :WILD] -= summed[:, WILD, None]
        silence = torch.zeros(RIVAL_WIDTH, self._rivals[1])
        silence[:, WILD] = SILENCE
        each = rivals @ (self.rival.weight - silence).T + self.context(own)[:, None]
        return self.table(torch.cat([own, summed], dim=1)), each

    def forward(self, seen: Array) -> torch.Tensor:
        table, each = self._first_layer(seen)
        hidden = self.last(torch.cat([table.relu_(), each.relu_().sum(dim=1)], dim=1))
        return torch.as_tensor(self.moves(hidden.relu_()))

    @torch.no_grad()
    def to_layers(self, gain: float) -> list[tuple[Array, Array]]:
        """The same function, times `gain`."""
        probes = np.eye(len(self._columns) + 1, len(self._columns), dtype=np.int8)
        table, each = self._first_layer(probes)
        first = torch.cat([table, each.flatten(1)], dim=1).numpy()
        (second, bias), moves = layers_of([self.last, self.moves])
        each_rival = np.tile(second[TABLE_WIDTH:], (self._rivals[0], 1))
        return [
            (first[:-1] - first[-1], first[-1]),
            (np.vstack([second[:TABLE_WIDTH], each_rival]), bias),
            (moves[0] * gain, moves[1] * gain),
        ]
