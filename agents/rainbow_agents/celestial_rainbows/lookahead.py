"""`expert@N`: the network's likeliest actions, each played on for a while in sampled worlds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rainbow_agents.celestial_rainbows import restlessness
from rainbow_agents.celestial_rainbows.table_network import table
from rainbow_agents.networks.architectures import body_of
from rainbow_agents.networks.weights import Network
from rainbow_envs.core.batch import Batch, Step, records_of
from rainbow_envs.core.cards import RAINBOW
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import PLAYING, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Seated
from rainbow_envs.seating.wanted import WantedArrays

CANDIDATES = 3
UNLIKELY = math.log(30)  # an action this far behind the likeliest is not tried
WORLDS = 12  # at budget 1
DEPTH = 8  # actions
DOUBT = 0.03  # rainbows by which the search must prefer an action that is e times less likely
_TOO_WARM = 0.3
_MAX_GAMES = 4096  # played at once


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
        self._arrays = WantedArrays(self._batch(1), wanted)
        self._layout = spec.encoding(wanted).observation
        self._worlds = min(math.ceil(WORLDS * budget), _MAX_GAMES)
        self._doubt = DOUBT / math.sqrt(min(budget, 4))  # more worlds do not mend the critic
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, games: Sequence[Seated], masks: Array, memory: Array | None = None) -> Array:
        tables = self._batch(len(games))
        step = tables.reset(positions=[game for game, _ in games])
        seen, logits, _ = self._judge(tables, step)
        memory = np.zeros((len(games), self.memory_size)) if memory is None else memory
        warmth = restlessness.warmth(self._layout, seen, memory)[:, None]
        scores = logits + (self._network.temperature + warmth) * self._rng.gumbel(size=logits.shape)

        # A long wait is left to the network: passing looks good in each world where a partner
        # hides the next color, however often it has failed.
        runners_up = np.sort(logits, 1)[:, -CANDIDATES, None]
        is_tried = (logits >= runners_up) & (logits > logits.max(1, keepdims=True) - UNLIKELY)
        is_searched = (is_tried.sum(1, keepdims=True) > 1) & (warmth < _TOO_WARM)
        scores[is_searched & ~is_tried] = -np.inf
        seeds = self._rng.integers(1 << 63, size=(len(games), self._worlds), dtype=np.uint64)
        for seat in range(self._options.num_players):
            pairs = np.argwhere(is_searched & is_tried & (step.player == seat)[:, None])
            for first in range(0, len(pairs), at_once := _MAX_GAMES // self._worlds):
                rows, actions = pairs[first : first + at_once].T
                worths = self._worths(records_of(tables)[rows], seat, actions, seeds[rows])
                scores[rows, actions] += worths / self._doubt
        return np.asarray(self._arrays.actions[scores.argmax(1)])

    def _worths(self, states: Array, seat: int, actions: Array, seeds: Array) -> Array:
        """Each action's mean over its worlds, in rainbows."""
        worlds = self._batch(seeds.size)
        worlds.reset(0)
        played = records_of(worlds)
        played[:] = np.repeat(states, self._worlds)
        self._spec.kernels.resample(played, seat, seeds.ravel())
        worlds.observe()
        actions = np.repeat(actions, self._worlds)
        for _ in range(DEPTH):
            _, logits, values = self._judge(worlds, worlds.step(self._arrays.actions[actions]))
            actions = logits.argmax(1)
        worths = played["built"] / RAINBOW + values * (played["status"] == PLAYING)
        return np.asarray(worths.reshape(seeds.shape).mean(1))

    def _judge(self, batch: Batch, step: Step) -> tuple[Array, Array, Array]:
        """The observations, the masked logits, and the colors still to come, in rainbows."""
        seen = self._arrays.observations(batch, np.arange(batch.num_envs), step.player)
        logits, features = table(body := body_of(self._network.parts), seen.astype(np.float32))
        values = body.layer("value", features)[:, 0]
        return seen, np.where(self._arrays.masks(step.action_mask), logits, -np.inf), values

    def _batch(self, games: int) -> Batch:
        return Batch(self._spec.id, games, seed=0, auto_reset=False, **self._options.to_dict())
