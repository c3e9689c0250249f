"""From a network's logits to legal actions, whichever library runs the network."""

from abc import ABC, abstractmethod

import numpy as np

from rainbow_agents.celestial_rainbows import restlessness
from rainbow_agents.networks.inputs import checked_memory, seen_without_memory
from rainbow_agents.policies.translation import SeatCount
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec


class DrawingPolicy(ABC):
    """Draws a legal action at a temperature. 0 takes the best."""

    # The defaults serve policies that an earlier release pickled.
    memory_size = 0
    _counts_size = 0  # the end of a restless policy's memory; the rest is the network's
    _seen: Array | None = None  # what it was shown in training, if that was not everything
    _seat_count: SeatCount | None = None

    def __init__(
        self,
        spec: GameSpec,
        trained: BaseOptions,
        state_size: int,
        temperature: float,
        restless: bool,
    ) -> None:
        self._temperature = temperature
        self._layout = spec.encoding(trained).observation
        if restless:
            restlessness.check_game(spec)
            self._counts_size = restlessness.MEMORY_SIZE
        self.memory_size = state_size + self._counts_size
        if not trained.memory:
            self._seen = seen_without_memory(self._layout)
        if trained.pad_to is None:
            self._seat_count = SeatCount(spec, trained)
        self.seed(None)

    @abstractmethod
    def _logits(self, observations: Array, masks: Array, state: Array) -> Array:
        """A new array. `state` is edited in place."""

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, observations: Array, masks: Array, memory: Array | None = None) -> Array:
        if self._seat_count is not None:
            self._seat_count.check(observations)
        if self._seen is not None:
            observations = observations * self._seen
        state_size = self.memory_size - self._counts_size
        needed = self.memory_size if state_size else 0
        state, waited = np.hsplit(checked_memory(memory, len(masks), needed), [state_size])
        logits = self._logits(observations, masks, state)
        temperatures = np.full(len(masks), float(self._temperature))
        if memory is not None and self._counts_size:
            temperatures += restlessness.warmth(self._layout, observations, waited)
        if temperatures.any():
            legal = np.nonzero(masks)
            logits[legal] += temperatures[legal[0]] * self._rng.gumbel(size=len(legal[0]))
        return np.asarray(np.where(masks, logits, -np.inf).argmax(axis=1))
