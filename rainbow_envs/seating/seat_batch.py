"""A batch as one seat of each game meets it, with policies in the other seats."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rainbow_envs.core.batch import Batch
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.seating.policy import Policy
from rainbow_envs.seating.tables import CALLER, Tables
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import IllegalMoveError, InputError, ResetNeededError


class SeatStep(NamedTuple):
    """One row a game, all for the learner's seat."""

    observation: Array
    action_mask: Array
    reward: Array  # everything since the learner's action, other seats' turns included
    terminated: Array
    truncated: Array
    score: Array


class SeatBatch:
    """Each game draws its other seats from `pool`. Ended games wait for `restart`."""

    def __init__(self, batch: Batch, pool: Sequence[Policy], seat: int | None = None) -> None:
        if batch.auto_reset or not pool:
            raise InputError("a SeatBatch needs a batch with auto_reset=False, and a policy")
        if seat is not None:
            seat = whole_number(seat, "seat", 0, batch.options.num_players - 1)
        self.batch = batch
        self.tables = Tables(batch, pool)
        self.seats = np.zeros(batch.num_envs, np.int64)  # the learner's, in each game
        self._fixed_seat = seat
        self._games = np.arange(batch.num_envs)
        self._owed = np.zeros(batch.num_envs, np.float32)
        self._rng = np.random.default_rng()
        self._is_seeded = False
        self._awaits_learner = False  # stays false if another seat's policy fails in its turn

    def reset(self, seed: Any = None, positions: Sequence[Any] | None = None) -> SeatStep:
        self._step = self.batch.reset(None if positions else seed, positions=positions)
        if seed is not None or not self._is_seeded:
            root = self.batch.game(0).seed if seed is None else seed
            self._rng = np.random.default_rng(derive_seed("seating", root))
            self.tables.seed(derive_seed("others", root))
            self._is_seeded = True
        return self._begin(np.ones(self.batch.num_envs, bool))

    def restart(self, where: Array) -> SeatStep:
        """Deal the next game wherever `where` is true."""
        self._step = self.batch.restart(where)
        return self._begin(where)

    def step(self, actions: Array, where: Array | None = None) -> SeatStep:
        """Play the learner's actions, then the other seats until the learner acts again."""
        self._require_learners_turn()
        stepped = self._playing() if where is None else self._playing() & where
        self.check(actions, stepped)
        joint = self.tables.choose(self._step, stepped)
        joint[self._games, self._actors()] = actions
        self._apply(joint, stepped)
        self._play_others()
        rewards = np.where(stepped, self._owed, np.float32(0))
        self._owed[stepped] = 0
        return self._report(rewards)

    def illegal(self, actions: Array, where: Array) -> Array:
        """Which of these actions the masks forbid. An action outside the space raises."""
        self._require_learners_turn()
        limit = self.batch.encoding.num_actions
        is_shaped = actions.dtype.kind in "iu" and actions.shape == self._games.shape
        if not is_shaped or actions.min() < 0 or actions.max() >= limit:
            raise IllegalMoveError(
                f"actions must be {len(self._games)} whole numbers from 0 to {limit - 1}"
            )
        return np.asarray(where & (self._own(self._step.action_mask)[self._games, actions] == 0))

    def why_illegal(self, game: int, action: int) -> str:
        return self.batch.game(game).why_illegal(int(self.seats[game]), int(action))

    def check(self, actions: Array, where: Array) -> None:
        # Before any other seat is asked, so that a refused step leaves their generators alone.
        for game in np.flatnonzero(self.illegal(actions, where))[:1]:
            raise IllegalMoveError(f"game {game}: {self.why_illegal(game, actions[game])}")

    def _require_learners_turn(self) -> None:
        if not self._awaits_learner:
            raise ResetNeededError("no game is waiting for the learner: call reset()")

    def _begin(self, where: Array) -> SeatStep:
        games, players = np.flatnonzero(where), self.batch.options.num_players
        seats = self._rng.integers(players, size=len(games))
        self.seats[games] = seats if self._fixed_seat is None else self._fixed_seat
        pool_size = len(self.tables.seated)
        self.tables.seating[games] = self._rng.integers(pool_size, size=(len(games), players))
        self.tables.seating[games, self.seats[games]] = CALLER
        self.tables.forget(games)
        self._owed[games] = 0  # what others earn before the learner's first turn is paid with it
        self._play_others()
        if not self._playing()[games].all():
            raise InputError("the game ended before the learner's first turn; choose another seat")
        return self._report(np.zeros_like(self._owed))

    def _play_others(self) -> None:
        self._awaits_learner = False
        while True:
            is_acting = (self.tables.acting_seats(self._step) == self.seats[:, None]).any(axis=1)
            waiting = self._playing() & ~is_acting
            if not waiting.any():
                self._awaits_learner = True
                return
            self._apply(self.tables.choose(self._step, waiting), waiting)

    def _apply(self, joint: Array, where: Array) -> None:
        self._step = self.batch.step(joint.reshape(self.batch.action_shape), where=where)
        self._owed += self._own(self._step.reward)

    def _playing(self) -> Array:
        return np.asarray(~(self._step.terminated | self._step.truncated))

    def _actors(self) -> Array:
        return self.seats if self.batch.spec.simultaneous else np.zeros_like(self.seats)

    def _own(self, array: Array) -> Array:
        return array[self._games, self.seats] if self.batch.spec.simultaneous else array

    def _report(self, rewards: Array) -> SeatStep:
        step = self._step
        return SeatStep(
            self.batch.observe_seats(self._games, self.seats),
            self._own(step.action_mask).copy(),
            rewards,
            step.terminated.copy(),
            step.truncated.copy(),
            self._own(step.score).copy(),
        )
