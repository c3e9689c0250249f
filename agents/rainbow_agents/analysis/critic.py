"""From a network's critic to expected final scores, for positions and for moves.

A critic predicts shaped, discounted rewards, at the tables of its training. So the network plays
some games at this table, and a regression finds what its critic's numbers say of their true scores.
"""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.analysis.positions import Rows, asked, resample, set_up, tables_of
from rainbow_agents.networks.architectures import NUMPY
from rainbow_agents.networks.by_game import agents_for
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.scoring import LogitsPolicy
from rainbow_agents.policies.translation import unwrapped
from rainbow_envs.core.batch import Step, records_of
from rainbow_envs.core.house_rules import house_rules
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import PLAYING, Array
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.assessment import Assessment
from rainbow_envs.seating.policy import Policy
from rainbow_envs.seating.tables import CALLER, Tables

CALIBRATION_GAMES = 512
_MAX_STEPS = 5000  # of those games, which a poor network may freeze
_TRIAL_GAMES, _TRIAL_STEPS = 4, 2  # that tell one network from another
_MAX_WORLDS = 8192  # played at once
_MAX_KEPT = 256  # calibrations
_RIDGE, _NEWTON_STEPS = 1e-3, 12

_logistic = NUMPY.sigmoid
_calibrations: dict[Hashable, Array] = {}


class Others(NamedTuple):
    """Who the values assume in the other seats."""

    policy: Policy
    identity: Hashable


class Critic:
    """`policy` gives a `critic`, or is a network, for which the game's own value network stands in.

    With no `others` it plays every seat.
    """

    def __init__(
        self, policy: Policy, others: Others | None, spec: GameSpec, options: BaseOptions
    ) -> None:
        self._policy, self._others, self._spec, self._options = policy, others, spec, options
        label = getattr(unwrapped(policy), "label", None)
        self._label = label if isinstance(label, Label) else None
        self._reward = (self._label.options if self._label else options).reward

    @property
    def _game(self) -> Any:
        """A module, which is not kept because it cannot be pickled."""
        return agents_for(self._spec).VALUATION

    @staticmethod
    def serves(policy: Policy, found: Assessment) -> bool:
        return isinstance(unwrapped(policy), LogitsPolicy) or not np.isnan(found.critic).all()

    def of_positions(self, states: Array, seats: Array, critic: Array) -> Array:
        """The expected final scores, from what the policy gave as its `critic` there."""
        return self.calibrated(self._returns(states, seats, critic), states, seats)

    def calibrated(self, returns: Array, states: Array, seats: Array) -> Array:
        """`returns` are whole games' rewards, as expected in `states` or a few moves on.

        All else that the regression reads is of `states`, so moves from there keep their order.
        """
        linear = self._features(returns, states, seats) @ self._weights
        scores = np.empty((len(states), self._options.num_players), np.int8)
        self._spec.kernels.write_scores(states, scores)
        so_far = scores[np.arange(len(seats)), seats]
        return np.asarray(self._link(linear).clip(so_far, self._spec.best_score(self._options)))

    def of_actions(self, rows: Rows, actions: Array) -> Array:
        """The expected final score after each row's action, which must complete a move."""
        size = max(_MAX_WORLDS // self._game.WORLDS, 1)
        parts = (slice(first, first + size) for first in range(0, len(actions), size))
        return np.concatenate([self._played_on(rows.take(part), actions[part]) for part in parts])

    def _played_on(self, rows: Rows, actions: Array) -> Array:
        """All moves of a position meet the same worlds, so that luck cancels between them."""
        count = self._game.WORLDS
        roots = rows.take(np.arange(len(actions)).repeat(count))
        worlds, games = roots._replace(states=roots.states.copy()), np.arange(len(roots.seats))
        resample(self._spec, worlds.states, roots.seats, roots.seeds + (games % count).astype("u8"))
        tables = self._tables(roots.seats, seed=int(rows.seeds[0]))
        step, states = set_up(tables, worlds), records_of(tables.batch)
        moving = np.ones(len(games), bool)
        for depth in range(_MAX_STEPS):
            is_given = (tables.acting_seats(step) == roots.seats[:, None]) & (depth == 0)
            chosen = self._likeliest(tables, step, moving, is_given)
            chosen[is_given] = actions.repeat(count)[is_given.any(axis=1)]
            step = tables.batch.step(chosen.reshape(tables.batch.action_shape), where=moving)
            is_judged = self._own_actors(tables, step).any(axis=1) & (depth + 1 >= self._game.STEPS)
            if not (moving := (states["status"] == PLAYING) & ~is_judged).any():
                break
        values = tables.batch.scores[games, roots.seats].astype(np.float64)
        if len(games := games[(states["status"] == PLAYING) & ~moving]):
            seats = roots.seats[games] if self._spec.simultaneous else step.player[games]
            critic = tables.seated[0].assess(*asked(tables.batch, step, games, seats)).critic
            returns = self._returns(states[games], seats, critic)
            values[games] = self.calibrated(returns, roots.states[games], roots.seats[games])
        return np.asarray(values.reshape(-1, count).mean(axis=1))

    def _likeliest(self, tables: Tables, step: Step, where: Array, is_given: Array) -> Array:
        """Each actor's action. The network draws none, since that would only add noise."""
        chosen, seats = tables.choose(step, where), tables.acting_seats(step)
        games, actors = (self._own_actors(tables, step) & where[:, None] & ~is_given).nonzero()
        if len(games):
            found = tables.seated[0].assess(*asked(tables.batch, step, games, seats[games, actors]))
            chosen[games, actors] = found.probabilities.argmax(axis=1)
        return chosen

    def _tables(self, seats: Array, seed: int) -> Tables:
        """The network is seated first, and its seats are left to this class."""
        policies = [self._policy, *([self._others.policy] if self._others else [])]
        tables = tables_of(self._spec, self._options, policies, len(seats))
        tables.seating[:] = 1 if self._others else CALLER
        tables.seating[np.arange(len(seats)), seats] = CALLER
        tables.seed(seed)
        return tables

    def _own_actors(self, tables: Tables, step: Step) -> Array:
        seats = tables.acting_seats(step)
        return np.asarray(np.take_along_axis(tables.seating, seats, axis=1) == CALLER)

    # The regression

    def _returns(self, states: Array, seats: Array, critic: Array) -> Array:
        if np.isnan(critic).all():
            return np.asarray(self._game.stand_in(self._spec, states, seats))
        return np.asarray(self._game.earned(states, seats, self._reward) + critic)

    def _features(self, returns: Array, states: Array, seats: Array) -> Array:
        return np.column_stack([returns, self._game.standing(states, seats), np.ones(len(seats))])

    @property
    def _link(self) -> Callable[[Array], Array]:
        return _logistic if self._spec.max_score == 1 else np.asarray

    @cached_property
    def _weights(self) -> Array:
        """Kept by what the network answers, so they outlive its loading, but not its training."""
        alone = Critic(self._policy, None, self._spec, self._options)
        answers = alone._sampled(_TRIAL_GAMES, _TRIAL_STEPS)[0].tobytes()
        played = self._label and (self._label.temperature, self._label.restless)
        rules = tuple(house_rules(self._spec, self._options).items())
        key: Any = answers, played, self._options, rules, self._others and self._others.identity
        if key not in _calibrations:
            if len(_calibrations) >= _MAX_KEPT:
                _calibrations.clear()
            samples, scores = self._sampled(CALIBRATION_GAMES, _MAX_STEPS)
            _calibrations[key] = self._fitted(samples[:, :-1], scores)
        return _calibrations[key]

    def _sampled(self, count: int, steps: int) -> tuple[Array, Array]:
        """For each of its actions in some games: the features and the top probability, and then
        the score that the game ended with.
        """
        tables = self._tables(np.arange(count) % self._options.num_players, seed=0)
        batch, samples, places = tables.batch, [], []
        step = batch.reset([derive_seed("calibration", game) for game in range(count)])
        for _ in range(steps):
            if not (playing := ~(step.terminated | step.truncated)).any():
                break
            chosen = tables.choose(step, playing)
            games, actors = (self._own_actors(tables, step) & playing[:, None]).nonzero()
            if len(games):
                states, seats = records_of(batch)[games], tables.acting_seats(step)[games, actors]
                found = tables.seated[0].assess(*asked(batch, step, games, seats))
                features = self._features(self._returns(states, seats, found.critic), states, seats)
                samples.append(np.column_stack([features, found.probabilities.max(axis=1)]))
                places.append((games, seats))
                chosen[games, actors] = found.actions
            step = batch.step(chosen.reshape(batch.action_shape))
        return np.concatenate(samples), batch.scores[*np.concatenate(places, axis=1)]

    def _fitted(self, features: Array, scores: Array) -> Array:
        """Least squares, or logistic regression for a chance to win."""
        weights, ridge = np.zeros(features.shape[1]), _RIDGE * np.eye(features.shape[1])
        for _ in range(_NEWTON_STEPS):
            expected = self._link(features @ weights)
            slopes = expected * (1 - expected) if self._link is _logistic else np.ones(len(scores))
            curvature = (features.T * slopes) @ features + ridge
            weights += np.linalg.solve(
                curvature, features.T @ (scores - expected) - ridge @ weights
            )
        if weights[0] < 0:  # a critic that has learned nothing must not turn the moves' order round
            return self._fitted(features * (np.arange(len(weights)) > 0), scores)
        return weights
