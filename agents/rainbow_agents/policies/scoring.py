"""The one policy over anything that scores actions: our networks, ONNX, torch and SB3."""

from typing import Protocol

import numpy as np

from rainbow_agents.networks.by_game import restlessness_of
from rainbow_agents.networks.inputs import checked_memory, seen_without_memory
from rainbow_agents.policies.choices import Choices
from rainbow_agents.policies.held_out import note_call
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.translation import SeatCount, at_table
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.assessment import Assessment, softmax
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.errors import InputError, prefix_errors


class Scorer(Protocol):
    """It may also have `with_critic`, which gives its logits and then its values, or `None`."""

    @property
    def memory_size(self) -> int: ...

    def __call__(self, observations: Array, masks: Array, memory: Array) -> Array:
        """A logit for each action of each row, read only if it is legal. It edits `memory`."""


def scores_of(
    scorer: Scorer, observations: Array, masks: Array, memory: Array
) -> tuple[Array, Array | None]:
    """The logits, and the critic's values if it has one."""
    if with_critic := getattr(scorer, "with_critic", None):
        found: tuple[Array, Array | None] = with_critic(observations, masks, memory)
        return found
    return scorer(observations, masks, memory), None


class LogitsPolicy:
    """Draws a legal action at its label's temperature. 0, or no label, takes the best."""

    held_out_as: str | None = None  # its name in that pool
    _temperature = 0.0
    _counts_size = 0  # the end of a restless policy's memory; the rest is the scorer's
    _seen: Array | None = None  # what it was shown in training, if that was not everything
    _seat_count: SeatCount | None = None

    def __init__(self, scorer: Scorer, label: Label | None) -> None:
        self.scorer, self.label = scorer, label
        if label is not None:
            trained, self._temperature = label.options, label.temperature
            self._layout = label.encoding.observation
            if label.restless:
                self._counts_size = restlessness_of(label.spec).MEMORY_SIZE
            if not trained.memory:
                self._seen = seen_without_memory(self._layout)
            if trained.pad_to is None:
                self._seat_count = SeatCount(label.spec, trained)
        self.memory_size = scorer.memory_size + self._counts_size
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def seated(self, spec: GameSpec, table: BaseOptions) -> Policy:
        """As it plays at this table, which is refused if it cannot."""
        if self.label is None:
            return self
        with prefix_errors(f"cannot use {self.label.name}"):
            self.label.check(spec, table)
        self.label.warn(table)
        return at_table(self, spec, table, self.label.options)

    def __call__(self, observations: Array, masks: Array, memory: Array | None = None) -> Array:
        seen, state, temperatures = self.prepare(observations, memory)
        # A forced move needs no scorer, unless that must remember it.
        choices = Choices(masks, scores_all=bool(state.size))
        logits = masks[:0]
        if len(rows := choices.rows):
            own = state if state.size else state[: len(rows)]
            logits = self.scorer(seen.take(rows, 0), masks.take(rows, 0), own)
        return self._drawn(choices, logits, temperatures)

    def assess(self, observations: Array, masks: Array, memory: Array | None = None) -> Assessment:
        """The probabilities are those that it learned, which its temperature sharpens in play."""
        seen, state, temperatures = self.prepare(observations, memory)
        logits, critic = scores_of(self.scorer, seen, masks, state)
        actions = self._drawn(choices := Choices(masks), logits[choices.rows], temperatures)
        logits = np.where(masks, logits, -np.inf)
        logits[choices.counts == 1, actions[choices.counts == 1]] = 0  # whatever it gave
        return Assessment(actions, softmax(logits), critic=critic)

    def _drawn(self, choices: Choices, logits: Array, temperatures: Array) -> Array:
        if not temperatures.any():
            return choices.best(logits)
        noise = self.noise(choices.edges[-1])
        return choices.best(logits, noise * temperatures.repeat(choices.counts))

    def prepare(self, observations: Array, memory: Array | None) -> tuple[Array, Array, Array]:
        """The scorer's observations and its part of `memory`, and each row's temperature.

        A restless policy counts this step in `memory`.
        """
        note_call(self.held_out_as)
        state_size = self.memory_size - self._counts_size
        kept = checked_memory(memory, len(observations), self.memory_size if state_size else 0)
        if self.label and (size := observations.shape[-1]) < self._layout.size:
            raise InputError(
                f"it reads {self._layout.size} entries a row, for {self.label.tables}, "
                f"and these have {size}; load it with this table's options"
            )
        if self._seat_count is not None:
            self._seat_count.check(observations)
        if self._seen is not None:
            observations = observations * self._seen
        temperatures = np.full(len(observations), float(self._temperature))
        if memory is not None and self.label and self.label.restless:
            warmth = restlessness_of(self.label.spec).warmth
            temperatures += warmth(self._layout, observations, kept[:, state_size:])
        return observations, kept[:, :state_size], temperatures

    def noise(self, count: int) -> Array:
        """Gumbel noise for so many legal actions. A forced one takes its draw too."""
        return self._rng.gumbel(size=count)


class ForeignPolicy(LogitsPolicy):
    """A user's network, which every env and evaluation checks against its own table."""

    def __init__(self, name: str, scorer: Scorer, label: Label | None) -> None:
        super().__init__(scorer, label)
        self.__name__ = name

    def check_table(self, spec: GameSpec, options: BaseOptions) -> Policy:
        return self.seated(spec, options)
