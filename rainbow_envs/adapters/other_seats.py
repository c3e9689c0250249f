"""Policies in all but one seat of a game that an env plays by itself."""

from typing import Any

import numpy as np

from rainbow_envs.core.batch import Batch
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import RandomPolicy, resolve_pool
from rainbow_envs.seating.tables import CALLER, Tables
from rainbow_envs.support.errors import InputError

_THE_GAME = np.ones(1, bool)


def others_given(spec: GameSpec, partners: Any, opponents: Any) -> Any:
    """Whichever this game takes, and `random` if that is `None`."""
    others, unwanted = (partners, opponents) if spec.cooperative else (opponents, partners)
    if unwanted is not None:
        word = "partners" if spec.cooperative else "opponents"
        raise InputError(f"the other seats of {spec.title} are given as {word}=")
    return RandomPolicy() if others is None else others


class OtherSeats:
    """They follow the game in a batch of their own, which logs the moves if they need that."""

    def __init__(self, policies: Any, spec: GameSpec, options: BaseOptions, seat: int) -> None:
        self._pool, self._seat = resolve_pool(policies, spec, options), seat

    def sit_down(self, game: BaseGame[Any, Any], seed: int) -> None:
        """Each seat draws its policy for this game."""
        batch = Batch(game.spec.id, 1, auto_reset=False, **game.options.to_dict())
        tables = self._tables = Tables(batch, self._pool)
        tables.seating[0] = np.random.default_rng(seed).integers(
            len(self._pool), size=game.num_players
        )
        tables.seating[0, self._seat] = CALLER
        tables.seed(seed)
        self._step = batch.reset(positions=[game])

    def step(self, own: list[int]) -> list[int]:
        """The next step's actions, which the env must play. `own` has its seat's, if that acts."""
        tables = self._tables
        actions = tables.choose(self._step, _THE_GAME)
        actions[tables.acting_seats(self._step) == self._seat] = own
        self._step = tables.batch.step(actions.reshape(tables.batch.action_shape))
        chosen: list[int] = actions[0].tolist()
        return chosen
