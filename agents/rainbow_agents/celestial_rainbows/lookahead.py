"""`expert@N`: the network's likeliest actions, each played on for a while in sampled worlds."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rainbow_agents.celestial_rainbows import restlessness
from rainbow_agents.networks.weights import Network
from rainbow_agents.policies.choices import Choices
from rainbow_envs.core.batch import Batch, records_of
from rainbow_envs.core.cards import RAINBOW
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import PLAYING, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Seated
from rainbow_envs.seating.wanted import WantedArrays
from rainbow_envs.support.errors import InputError

CANDIDATES = 3
UNLIKELY = math.log(30)  # an action this far behind the likeliest is not tried
WORLDS = 12  # at budget 1
DEPTH = 8  # actions
DOUBT = 0.03  # rainbows by which the search must prefer an action that is e times less likely
_TOO_WARM = 0.3
_MAX_GAMES = 4096  # played at once


class Weighing(NamedTuple):
    """One row a game. Actions have the network's numbers, and -inf marks those left out."""

    logits: Array  # of the legal actions
    temperatures: Array
    worths: Array  # of the actions that were tried, in rainbows at the end of the game


class Lookahead:
    """Every seat follows the network, and its critic judges where they get to.

    Each world is a new guess at the hidden cards, and all candidates meet the same worlds.
    """

    wants_games = True
    memory_size = restlessness.MEMORY_SIZE

    def __init__(
        self, spec: GameSpec, options: BaseOptions, budget: float, network: Network
    ) -> None:
        self._spec, self._options, self._network = spec, options, network
        wanted = replace(options, pad_to=network.options["pad_to"], history=0, memory=True)
        self._arrays = WantedArrays(self._batch(1, options), wanted)
        self._layout = spec.encoding(wanted).observation
        self._worlds = min(math.ceil(WORLDS * budget), _MAX_GAMES)
        self._doubt = DOUBT / math.sqrt(min(budget, 4))  # more worlds do not mend the critic
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, games: Sequence[Seated], masks: Array, memory: Array | None = None) -> Array:
        noise = self._rng.gumbel(size=(len(games), len(self._arrays.actions)))
        logits, temperatures, worths = self.weigh(games, memory)
        scores = logits + temperatures[:, None] * noise
        is_searched = np.isfinite(worths).any(1)
        scores[is_searched] += worths[is_searched] / self._doubt
        return np.asarray(self._arrays.actions[scores.argmax(1)])

    def weigh(self, games: Sequence[Seated], memory: Array | None = None) -> Weighing:
        """All that it knows of each game's actions before it draws one. It edits `memory`."""
        tables = self._batch(len(games), self._options)
        step = tables.reset(positions=[game for game, _ in games])
        seen = self._arrays.observations(tables, np.arange(len(games)), step.player)
        masks = self._arrays.masks(step.action_mask)
        logits = np.where(masks, self._network.logits_and_values(seen, masks)[0], -np.inf)
        memory = np.zeros((len(games), self.memory_size)) if memory is None else memory
        warmth = restlessness.warmth(self._layout, seen, memory)

        # A long wait is left to the network: passing looks good in each world where a partner
        # hides the next color, however often it has failed.
        runners_up = np.sort(logits, 1)[:, -CANDIDATES, None]
        is_tried = (logits >= runners_up) & (logits > logits.max(1, keepdims=True) - UNLIKELY)
        is_searched = (is_tried.sum(1) > 1) & (warmth < _TOO_WARM)
        pairs = np.argwhere(is_tried & is_searched[:, None])
        seeds = self._rng.integers(1 << 63, size=(len(games), self._worlds), dtype=np.uint64)
        worths = np.full(logits.shape, -np.inf)
        for first in range(0, len(pairs), at_once := _MAX_GAMES // self._worlds):
            rows, actions = pairs[first : first + at_once].T
            worths[rows, actions] = self._worths(records_of(tables)[rows], actions, seeds[rows])
        return Weighing(logits, self._network.temperature + warmth, worths)

    def _worths(self, states: Array, actions: Array, seeds: Array) -> Array:
        """The mover's action in each of `states`, as its mean over `seeds[state, world]`."""
        # These worlds give the network's own arrays, but for any history at an observation's end.
        padded = replace(self._options, pad_to=self._network.options["pad_to"], memory=True)
        states["seats"], states["memory"] = padded.seats, True
        worlds = self._batch(seeds.size, padded)
        worlds.reset(0)
        played = records_of(worlds)
        states.take(np.arange(seeds.size) // self._worlds, out=played)
        for own, seat, drawn in zip(
            played.reshape(seeds.shape), states["player"], seeds, strict=True
        ):
            self._spec.kernels.resample(own, int(seat), drawn)
        worlds.observe()

        step = worlds.step(actions.repeat(self._worlds))
        for _ in range(DEPTH - 1):
            choices = Choices(step.action_mask)
            logits, _ = self._judge(step.observation, step.action_mask, choices.rows)
            step = worlds.step(choices.best(logits), out=step)
        worths, going_on = played["built"] / RAINBOW, np.flatnonzero(played["status"] == PLAYING)
        no_actions = np.zeros_like(step.action_mask)
        worths[going_on] += self._judge(step.observation, no_actions, going_on)[1]
        return np.asarray(worths.reshape(seeds.shape).mean(1))

    def _judge(self, observations: Array, masks: Array, rows: Array) -> tuple[Array, Array]:
        """The logits of these rows, and the colors still to come there, in rainbows.

        Worlds look alike until a hidden card shows, and rows that are alike need one pass.
        """
        size = self._layout.size
        both = np.hstack([observations[rows, :size], masks[rows]])
        distinct, which = np.unique(both.view(f"V{both.shape[1]}")[:, 0], return_inverse=True)
        both = distinct[:, None].view(np.int8)
        logits, values = self._network.logits_and_values(both[:, :size], both[:, size:])
        if values is None:
            raise InputError("a search needs a network whose trunk also gives its values")
        return logits[which], values[which]

    def _batch(self, games: int, options: BaseOptions) -> Batch:
        return Batch(self._spec.id, games, seed=0, auto_reset=False, **options.to_dict())
