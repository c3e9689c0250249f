"""A batch as one seat of each game meets it, with policies in the other seats."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rainbow_envs.core.batch import Batch, play_with, records_of
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.seating.kernel import BEGIN, DEAL, LEARNER, STAND, kernel_for
from rainbow_envs.seating.mixture import Mixture
from rainbow_envs.seating.others import compiled_choosers, distinct, others_at
from rainbow_envs.seating.policy import Policy
from rainbow_envs.seating.tables import CALLER, Tables, Turn
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import IllegalMoveError, InputError, ResetNeededError


class SeatStep(NamedTuple):
    """One row a game, all for the learner's seat."""

    observation: Array
    action_mask: Array  # once a game is over, it allows only the idle action
    reward: Array  # everything since the learner's action, other seats' turns included
    terminated: Array
    truncated: Array
    score: Array


class SeatBatch:
    """Each game draws its other seats from `pool`. Ended games wait for `restart`.

    Play writes over `learners`, `observation` and `action_mask`, so hand out only copies.
    """

    _shares: Array | None = None  # of each seated policy, if a mixture weights them

    def __init__(self, batch: Batch, pool: Sequence[Policy], seat: int | None = None) -> None:
        if batch.auto_reset or not pool:
            raise InputError("a SeatBatch needs a batch with auto_reset=False, and a policy")
        if seat is not None:
            seat = whole_number(seat, "seat", 0, batch.options.num_players - 1)
        self.batch = batch
        if any(isinstance(policy, Mixture) for policy in pool):
            # Seated one by one, a mixture's scripted members can play inside the kernel.
            whole = Mixture.of(pool, [1] * len(pool))
            pool, self._shares = [*whole.members.values()], np.array([*whole.weights.values()])
        self.tables = Tables(batch, pool)
        self.tables.join()
        self.learners = np.zeros(batch.num_envs, LEARNER)
        self.observation = np.zeros((batch.num_envs, batch.encoding.observation.size), np.int8)
        self.action_mask = np.zeros((batch.num_envs, batch.encoding.num_actions), np.int8)
        self.idle_action = batch.encoding.action_from_text(batch.spec.idle_action)
        self._choosers = compiled_choosers(self.tables)
        self._others = others_at(self.tables, self._choosers)
        self._fixed_seat = seat
        self._games = np.arange(batch.num_envs)
        self._rng = np.random.default_rng()
        self._is_seeded = False
        self._awaits_learner = False  # stays false if another seat's policy fails in its turn

    # Starting games

    def reset(self, seed: Any = None, positions: Sequence[Any] | None = None) -> None:
        if seed is None and not positions and self._is_seeded:
            self._begin(self._games, DEAL)
            return
        self.batch.reset(None if positions else seed, positions=positions)
        if seed is not None or not self._is_seeded:
            root = self.batch.game(0).seed if seed is None else seed
            self._rng = np.random.default_rng(derive_seed("seating", root))
            self.tables.seed(derive_seed("others", root))
            self._is_seeded = True
        self._begin(self._games, BEGIN)

    def restart(self, where: Array) -> None:
        """Deal the next game wherever `where` is true."""
        self._begin(where.nonzero()[0], DEAL)

    def _begin(self, games: Array, order: int) -> None:
        players, pool_size = self.batch.options.num_players, len(self.tables.seated)
        drawn = self._rng.integers(players, size=len(games))
        seats = drawn if self._fixed_seat is None else self._fixed_seat
        seating, shape = self.tables.seating, (len(games), players)
        if self._shares is not None:
            seating[games] = self._rng.choice(pool_size, shape, p=self._shares)
        else:  # a choice among one takes nothing from the generator
            seating[games] = pool_size > 1 and self._rng.integers(pool_size, size=shape)
        seating[games, seats] = CALLER
        self.tables.forget(games)
        self.learners["seat"][games], self.learners["order"][games] = seats, order
        self._play_on()
        if np.count_nonzero(self.ended[games]):
            raise InputError("the game ended before the learner's first turn; choose another seat")

    # Playing

    def play(self, orders: Array | int) -> None:
        """Play the learner's legal actions, then the other seats until the learner acts again.

        A game whose order is `STAND` stays as it is.
        """
        self._require_learners_turn()
        if self.batch.spec.simultaneous and not self._choosers:
            self._ask_policies(np.broadcast_to(orders, self._games.shape) != STAND)
        self.learners["order"] = orders
        self._play_on()

    def forfeit(self, games: Array, reward: float) -> None:
        """End these games for the learner. In the batch they stay as they are."""
        self.learners["reward"][games], self.learners["terminated"][games] = reward, True
        self.action_mask[games] = 0
        self.action_mask[games, self.idle_action] = 1

    def _play_on(self) -> None:
        self._awaits_learner = False
        arrays = self.learners, self.observation, self.action_mask, self.idle_action, self._others
        play_with(self.batch, self._kernel, *arrays)
        while np.count_nonzero(waiting := self.learners["is_waiting"]):
            self._ask_policies(waiting)
            play_with(self.batch, self._kernel, *arrays)
        self._awaits_learner = True

    def _ask_policies(self, where: Array) -> None:
        others = self._others
        turn = Turn(records_of(self.batch)["player"], others.observation, others.action_mask)
        self.tables.choose(turn, where, out=others.chosen)

    @cached_property
    def _kernel(self) -> Callable[..., None]:
        spec, policies = self.batch.spec, [seated.policy for seated in self.tables.seated]
        reads = any(getattr(policy, "reads_observation", True) for policy in policies)
        is_observing = bool(self._choosers) and reads
        return kernel_for(spec.title, spec.rules, distinct(self._choosers), is_observing)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kernel"}

    # Looking

    @property
    def seats(self) -> Array:
        """The learner's, in each game."""
        return self.learners["seat"].copy()

    @property
    def ended(self) -> Array:
        return np.asarray(self.learners["terminated"] | self.learners["truncated"])

    def report(self) -> SeatStep:
        outcome = (self.learners[name].copy() for name in SeatStep._fields[2:])
        return SeatStep(self.observation.copy(), self.action_mask.copy(), *outcome)

    def illegal(self, actions: Array) -> Array:
        """Which of these actions the masks forbid. An action outside the space raises."""
        self._require_learners_turn()
        limit = self.batch.encoding.num_actions
        is_shaped = actions.dtype.kind in "iu" and actions.shape == self._games.shape
        if not is_shaped or actions.min() < 0 or actions.max() >= limit:
            raise IllegalMoveError(
                f"actions must be {len(self._games)} whole numbers from 0 to {limit - 1}"
            )
        return np.asarray(self.action_mask[self._games, actions] == 0)

    def why_illegal(self, game: int, action: int) -> str:
        return self.batch.game(game).why_illegal(int(self.learners["seat"][game]), int(action))

    def _require_learners_turn(self) -> None:
        if not self._awaits_learner:
            raise ResetNeededError("no game is waiting for the learner: call reset()")
