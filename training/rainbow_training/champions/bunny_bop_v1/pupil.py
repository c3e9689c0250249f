"""A network that plays the practice games, tries out its close choices, and remembers the tries."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from rainbow_agents.bunny_bop.v1.search import Search
from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.record import Array
from rainbow_training.champions.bunny_bop_v1.practice import Practice

TEMPERATURE = 0.05  # of play, which the stored weights divide by
PAIR_TEMPERATURE = 0.2
MEMORY = 1 << 16  # tries


class Tries(NamedTuple):
    seen: Array
    pairs: Array  # of moves
    leads: Array  # of the first over the second
    chances: Array  # to win, after the first


def regrets(scores: torch.Tensor, tries: Tries) -> torch.Tensor:
    """Least where two moves' scores differ by the log of the one's gains over its losses."""
    first, second = scores.gather(1, torch.from_numpy(tries.pairs)).T
    leads = torch.from_numpy(tries.leads)
    return leads.abs() * nn.functional.softplus(leads.sign() * (second - first))


class Pupil(ABC):
    def __init__(
        self, encoding: Encoding, rng: np.random.Generator, doubt: float, least_doubt: float
    ) -> None:
        """The chance of a try falls by e for each `doubt` between the moves, to `least_doubt`."""
        self.encoding, self._rng, self._doubt, self._least_doubt = encoding, rng, doubt, least_doubt
        seen = np.zeros((MEMORY, encoding.observation.size), np.int8)
        pairs, found = np.zeros((MEMORY, 2), np.int64), np.zeros((2, MEMORY), np.float32)
        self._memory, self.tries = Tries(seen, pairs, *found), 0

    @abstractmethod
    def scores(self, seen: Array) -> Array:
        """Of each row's moves."""

    def _drawn(self, scores: Array, temperature: float) -> Array:
        uniform = self._rng.random(scores.shape, np.float32) + np.float32(1e-30)
        return np.asarray(scores - temperature * np.log(-np.log(uniform)))

    def play(self, practice: Practice, search: Search, counts: Array) -> None:
        """One tick, with tries wherever the choice is close."""
        seen, masks = practice.observe(self.encoding)
        scores = np.where(masks, self.scores(seen), -np.inf)
        pairs = np.argsort(-self._drawn(scores, PAIR_TEMPERATURE), axis=1)[:, :2]
        first, second = np.take_along_axis(scores, pairs, axis=1).T
        doubt = np.maximum(np.exp(-abs(first - second) / self._doubt), self._least_doubt)
        rows = np.flatnonzero((self._rng.random(len(seen)) < doubt) & (second > -np.inf))
        seen, pairs = seen[rows], pairs[rows]
        leads, chances = practice.leads(rows, pairs, int(self._rng.integers(1 << 62)), search)
        # Leads grow as the end nears, and would drown out those of the early game.
        cards = self.encoding.decode(seen)["cards_left"]
        leads *= np.sqrt(np.where(cards, cards, cards[:, :1]).min(axis=1))
        slots = (self.tries + np.arange(len(rows))) % MEMORY
        for kept, new in zip(self._memory, (seen, pairs, leads, chances), strict=True):
            kept[slots] = new
        self.tries += len(rows)
        practice.play(self._drawn(scores, TEMPERATURE).argmax(axis=1), search, counts)

    def recall(self, count: int) -> Tries:
        slots = self._rng.integers(min(self.tries, MEMORY), size=count)
        return Tries(*(kept[slots] for kept in self._memory))
