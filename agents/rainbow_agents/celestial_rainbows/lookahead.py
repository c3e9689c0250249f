"""`NAME@N`: a network's likeliest actions, each played on for a while in sampled worlds."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.celestial_rainbows import restlessness
from rainbow_agents.celestial_rainbows.valuation import earned
from rainbow_agents.networks.inputs import checked_memory
from rainbow_agents.networks.repeats import without_repeats
from rainbow_agents.networks.weights import Network
from rainbow_agents.policies.choices import Choices
from rainbow_agents.policies.network import NetworkPolicy
from rainbow_agents.policies.scoring import LogitsPolicy, scores_of
from rainbow_agents.policies.trial import trial_inputs
from rainbow_envs.core.batch import Batch, Step, records_of
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import PLAYING, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.assessment import Assessment, renumbered, softmax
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
    critic: Array
    temperatures: Array
    worths: Array  # of the actions that were tried: the whole game's reward, about its rainbows


class Lookahead:
    """Every seat follows the network, and its critic judges where they get to.

    Each world is a new guess at the hidden cards, and all candidates meet the same worlds.
    """

    wants_games = True
    keeps_plans = False  # its memory is the network's, and then the counts of a restless policy

    def __init__(
        self, spec: GameSpec, options: BaseOptions, budget: float, network: Network | LogitsPolicy
    ) -> None:
        self._spec, self._options = spec, options
        self._worlds = min(math.ceil(WORLDS * budget), _MAX_GAMES)
        self._doubt = DOUBT / math.sqrt(min(budget, 4))  # more worlds do not mend the critic
        self._follow(network)
        self.seed(None)

    def _follow(self, network: Network | LogitsPolicy) -> None:
        #: Its values are on the scale of this network's critic.
        self.critic_of = NetworkPolicy(network) if isinstance(network, Network) else network
        assert self.critic_of.label is not None
        self.label, self._scorer = self.critic_of.label, self.critic_of.scorer
        own = self.label.options
        self._shown = replace(
            self._options, pad_to=own.pad_to, history=own.history, memory=own.memory
        )
        self._arrays = WantedArrays(self._batch(1, self._options), self._shown)
        self._layout, self._reward = self._spec.encoding(self._shown).observation, own.reward
        self.memory_size = self._scorer.memory_size + restlessness.MEMORY_SIZE
        self.wants_history = own.history
        seen, masks = trial_inputs(self._spec, own)
        self._scores(seen, masks, np.zeros((len(masks), self._scorer.memory_size), np.float32))

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        if "critic_of" not in saved:  # as in earlier releases
            self._follow(vars(self).pop("_network"))

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, games: Sequence[Seated], masks: Array, memory: Array | None = None) -> Array:
        return np.asarray(self._arrays.actions[self._decide(games, memory)[0]])

    def assess(
        self, games: Sequence[Seated], masks: Array, memory: Array | None = None
    ) -> Assessment:
        """The probabilities are the network's, moved towards the actions that proved better."""
        actions, improved, found = self._decide(games, memory)
        is_tried = np.isfinite(found.worths)
        values, visits = np.where(is_tried, found.worths, np.nan), is_tried * self._worlds
        own = Assessment(actions, softmax(improved), values, visits, found.critic)
        return renumbered(own, self._arrays.actions, masks.shape[1])

    def _decide(
        self, games: Sequence[Seated], memory: Array | None
    ) -> tuple[Array, Array, Weighing]:
        """The actions, and the logits that they were drawn from."""
        noise = self._rng.gumbel(size=(len(games), len(self._arrays.actions)))
        found = self._weigh(games, memory)
        is_searched = np.isfinite(found.worths).any(1, keepdims=True)
        improved = found.logits + np.where(is_searched, found.worths / self._doubt, 0)
        return (improved + found.temperatures[:, None] * noise).argmax(1), improved, found

    def _weigh(self, games: Sequence[Seated], memory: Array | None) -> Weighing:
        tables = self._batch(len(games), self._options)
        step = tables.reset(positions=[game for game, _ in games])
        seen = self._arrays.observations(tables, np.arange(len(games)), step.player)
        masks = self._arrays.masks(step.action_mask)
        if memory is None and not self._scorer.memory_size:
            memory = np.zeros((len(games), self.memory_size))
        memory = checked_memory(memory, len(games), self.memory_size)
        recalled, waited = np.hsplit(memory, [self._scorer.memory_size])
        logits, critic = self._scores(seen, masks, recalled)
        logits = np.where(masks, logits, -np.inf)
        warmth = restlessness.warmth(self._layout, seen, waited)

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
            given = records_of(tables)[rows], recalled[rows], actions, seeds[rows]
            worths[rows, actions] = self._worths(*given)
        return Weighing(logits, critic, self.label.temperature + warmth, worths)

    def _worths(self, states: Array, recalled: Array, actions: Array, seeds: Array) -> Array:
        """The mover's action in each of `states`, as its mean over `seeds[state, world]`."""
        played = records_of(worlds := self._sampled(states, seeds))
        # Each seat starts from the mover's memory, since its own would tell of its hidden cards.
        memory = recalled[:, None].repeat(self._worlds, 0).repeat(self._shown.num_players, 1)

        step = worlds.step(actions.repeat(self._worlds))
        for _ in range(DEPTH - 1):
            choices = Choices(step.action_mask, scores_all=bool(memory.size))
            logits, _ = self._judge(step, step.action_mask, choices.rows, memory)
            step = worlds.step(choices.best(logits))
        going_on, no_actions = np.flatnonzero(played["status"] == PLAYING), 0 * step.action_mask
        worths = earned(played, step.player, self._reward).astype(np.float64)
        worths[going_on] += self._judge(step, no_actions, going_on, memory)[1]
        return np.asarray(worths.reshape(seeds.shape).mean(1))

    def _sampled(self, states: Array, seeds: Array) -> Batch:
        """A world for each of `seeds[state, world]`, which the mover cannot tell from its state."""
        shown = self._shown
        states["seats"], states["memory"] = shown.seats, shown.memory  # the network's own arrays
        states["history"], states["logs_moves"] = shown.history, shown.history > 0
        worlds = self._batch(seeds.size, shown)
        worlds.reset(0)
        states.take(np.arange(seeds.size) // self._worlds, out=records_of(worlds))
        by_state = records_of(worlds).reshape(seeds.shape)
        for own, seat, drawn in zip(by_state, states["player"], seeds, strict=True):
            self._spec.kernels.resample(own, int(seat), drawn)
        worlds.observe()
        return worlds

    def _judge(self, step: Step, masks: Array, rows: Array, memory: Array) -> tuple[Array, Array]:
        """The logits of these rows, and the reward still to come there.

        Worlds look alike until a hidden card shows, and rows that are alike need one pass.
        """
        if not len(rows):
            return np.zeros((0, masks.shape[1]), np.float32), np.zeros(0)
        recalled = memory[rows, step.player[rows]]
        if memory.size:
            found = self._scores(step.observation[rows], masks[rows], recalled)
            memory[rows, step.player[rows]] = recalled
            return found
        kept, which = without_repeats(step.observation, masks, rows)
        logits, values = self._scores(step.observation[kept], masks[kept], recalled[: len(kept)])
        return logits[which], values[which]

    def _scores(self, observations: Array, masks: Array, memory: Array) -> tuple[Array, Array]:
        logits, critic = scores_of(self._scorer, observations, masks, memory)
        if critic is None:
            raise InputError(
                "this search ends with the network's critic, and it has none; a run of "
                "rainbow train has one, and so has an ONNX file with the output value"
            )
        return logits, critic

    def _batch(self, games: int, options: BaseOptions) -> Batch:
        return Batch(self._spec.id, games, seed=0, auto_reset=False, **options.to_dict())
