"""One game between policies and people, recorded as it goes. Terminals and browsers share it."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rainbow_envs import Batch, Policy, PolicyError, Replay
from rainbow_envs.core.batch import keep_history
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.replay import Timing
from rainbow_envs.seating.tables import CALLER, Tables

MAX_DECISIONS = 1_000  # the latest, kept for a review
_THE_GAME = np.ones(1, bool)


class Decision(NamedTuple):
    game: BaseGame[Any, Any]
    seat: int
    move: str


class Chosen(NamedTuple):
    move: str
    actions: list[int]
    seconds: float | None  # `None` if the clock chose


class LiveGame:
    """`policies` has one entry a seat, with `None` for a person.

    Each of `people_to_move` may `choose`, and then `advance` plays the move or the tick.
    """

    def __init__(
        self, start: BaseGame[Any, Any], policies: Sequence[Policy | None], names: Sequence[str]
    ) -> None:
        self.game = start.clone()
        self.names, self.policies = list(names), list(policies)
        self.replay = Replay(start.clone(), notes={"players": self.names})
        self.people = [seat for seat, policy in enumerate(policies) if policy is None]
        self.chosen: dict[int, Chosen] = {}
        self.hinted: set[int] = set()  # the seats that have seen a hint for this move
        self.decisions: deque[Decision] = deque(maxlen=MAX_DECISIONS)  # not the clock's
        self.after_move: Callable[[], None] | None = None
        self._batch = Batch(start.spec.id, 1, auto_reset=False, **start.options.to_dict())
        # A policy in several seats is asked once a step, with a row for each.
        distinct = list({id(policy): policy for policy in policies if policy is not None}.values())
        self._tables = Tables(self._batch, distinct)
        self._tables.seating[0] = [CALLER if p is None else distinct.index(p) for p in policies]
        self._tables.seed(start.seed)
        self._step = self._batch.reset(positions=[start])  # once it is known to keep history
        self.start_clock()

    def keep_history(self) -> None:
        """Remember the moves from here on, for an adviser with `wants_history`."""
        keep_history(self._batch)

    def start_clock(self) -> None:
        """People's moves are timed from now."""
        self._asked_at = time.monotonic()

    @property
    def people_to_move(self) -> list[int]:
        return [seat for seat in self.game.actors if seat in self.people]

    def choose(self, seat: int, move: str) -> None:
        """Note a person's move, in place of any earlier one. An error says why it is illegal."""
        actions = self.actions_for(seat, move)
        self.chosen[seat] = Chosen(move, actions, time.monotonic() - self._asked_at)

    def actions_for(self, seat: int, move: str) -> list[int]:
        actor = self.game.actors.index(seat)
        whole: Any = move
        if self.game.spec.simultaneous:
            whole = [move if each == seat else self._idle_move(each) for each in self.game.actors]
        return [actions[actor] for actions in self.game.actions_for(whole)]

    def _idle_move(self, seat: int) -> str:
        """In a simultaneous game, doing nothing; if the rules forbid that, what they demand."""
        game: Any = self.game
        legal: list[str] = game.legal_moves(seat)
        return self.game.spec.idle_action if self.game.spec.idle_action in legal else legal[0]

    def advance(self) -> None:
        """Play one whole move or tick. In a tick, a person who has not chosen is idle."""
        before, thought = self.game, self._tables.seconds.copy()
        for seat in set(self.people_to_move) - self.chosen.keys():
            idle = self._idle_move(seat)
            self.chosen[seat] = Chosen(idle, self.actions_for(seat, idle), None)
        own_actions = {seat: iter(chosen.actions) for seat, chosen in self.chosen.items()}
        while True:
            actions = self._tables.choose(self._step, _THE_GAME)
            for seat, remaining in own_actions.items():
                actions[0, before.actors.index(seat)] = next(remaining)
            self._step = self._batch.step(actions.reshape(self._batch.action_shape))
            if not (game := self._batch.game(0)).is_mid_move:
                break
        if self.people:  # so that a seed gives the same file when only policies play
            self.replay.timings[len(self.replay.moves)] = self._timing(thought)
        decided = (seat for seat, chosen in self.chosen.items() if chosen.seconds is not None)
        self.decisions += (Decision(before, seat, move_of(game, seat)) for seat in decided)
        self.game, self.chosen, self.hinted = game, {}, set()
        self.replay.moves.append(game.last_move)
        if self.after_move:
            self.after_move()
        self.start_clock()

    def _timing(self, thought_before: np.ndarray) -> Timing:
        thought, seating = self._tables.seconds - thought_before, self._tables.seating[0]
        seconds = (
            self.chosen[seat].seconds if seat in self.people else float(thought[seating[seat]])
            for seat in self.game.actors
        )
        return Timing(
            tuple(each and round(each, 3) for each in seconds),
            tuple(seat in self.hinted for seat in self.game.actors),
        )

    def resume(self, replay: Replay) -> None:
        """Go on from a saved game of this deal. The policies see it again, and so remember it."""
        for move in replay.moves:
            for actions in self.game.actions_for(move):
                with suppress(PolicyError):  # their answers are not used
                    self._tables.choose(self._step, _THE_GAME)
                self._step = self._batch.step(np.reshape(actions, self._batch.action_shape))
            self.game = self._batch.game(0)
        self.replay = replay


def move_of(game: BaseGame[Any, Any], seat: int) -> str:
    """A seat's part of the last move."""
    return str(game.last_move[seat] if game.spec.simultaneous else game.last_move)
