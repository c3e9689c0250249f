"""One game between policies and at most one person, recorded as it goes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rainbow_envs import Batch, Policy, Replay
from rainbow_envs.core.batch import keep_history
from rainbow_envs.core.game import BaseGame
from rainbow_envs.seating.tables import CALLER, Tables

_THE_GAME = np.ones(1, bool)


class LiveGame:
    """`policies` has one entry a seat, with `None` for the person."""

    def __init__(
        self, start: BaseGame[Any, Any], policies: Sequence[Policy | None], names: Sequence[str]
    ) -> None:
        self.game = start.clone()
        self.names, self.policies = list(names), list(policies)
        self.replay = Replay(start.clone(), notes={"players": self.names})
        self.person = policies.index(None) if None in policies else None
        self.after_move: Callable[[], None] = lambda: None
        self._batch = Batch(start.spec.id, 1, auto_reset=False, **start.options.to_dict())
        # A policy in several seats is asked once a step, with a row for each.
        distinct = list({id(policy): policy for policy in policies if policy is not None}.values())
        self._tables = Tables(self._batch, distinct)
        self._tables.seating[0] = [CALLER if p is None else distinct.index(p) for p in policies]
        self._tables.seed(start.seed)
        self._step = self._batch.reset(positions=[start])  # once it is known to keep history

    def keep_history(self) -> None:
        """Remember the moves from here on, for an adviser with `wants_history`."""
        keep_history(self._batch)

    def checked(self, move: str) -> list[int]:
        """The person's actions for a move. If it is illegal, the error gives the reason."""
        assert self.person is not None
        actor = self.game.actors.index(self.person)
        whole: Any = move
        if self.game.spec.simultaneous:
            whole = [self.idle_move(seat) for seat in range(self.game.num_players)]
            whole[actor] = move
        return [actions[actor] for actions in self.game.actions_for(whole)]

    def idle_move(self, seat: int) -> str:
        """In a simultaneous game, doing nothing; if the rules forbid that, what they demand."""
        game: Any = self.game
        legal: list[str] = game.legal_moves(seat)
        return self.game.spec.idle_action if self.game.spec.idle_action in legal else legal[0]

    def advance(self, move: str | None = None) -> None:
        """Play one whole move or tick. `move` is the person's, if the person is to act."""
        own_actions = iter([] if move is None else self.checked(move))
        while True:
            actions = self._tables.choose(self._step, _THE_GAME)
            if move is not None:
                actions[0, self.game.actors.index(self.person)] = next(own_actions)
            self._step = self._batch.step(actions.reshape(self._batch.action_shape))
            game = self._batch.game(0)
            if not game.is_mid_move:
                break
        self.game = game
        self.replay.moves.append(game.last_move)
        self.after_move()

    def suggestion(self, adviser: Policy) -> str:
        """The move that a policy would make in the person's seat. The game does not change."""
        assert self.person is not None
        trial = LiveGame(self.game, [adviser] * self.game.num_players, self.names)
        trial.advance()
        move = trial.game.last_move
        return str(move[self.person] if self.game.spec.simultaneous else move)
