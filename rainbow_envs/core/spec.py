"""What shared code needs to know about a game. Each game's folder fills in one `GameSpec`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from rainbow_envs.core.kernels import Kernels, Rules
from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array

_kernels_for = cache(Kernels)  # the versions of a game share theirs


@dataclass(frozen=True, eq=False, repr=False)
class GameSpec:
    name: str  # "bunny_bop"
    version: int
    title: str
    score_name: str  # what the mean of `Game.scores` is called
    max_score: int
    cooperative: bool  # every seat gets the same reward and score
    simultaneous: bool  # every seat acts in every step
    idle_action: str  # the action that does nothing
    forgives_illegal: bool  # a lenient env plays `idle_action` instead of ending the game
    options_type: type[BaseOptions]
    game_type: type[Any]  # its subclass of `BaseGame`
    record: np.dtype[Any]
    constants: Sequence[str]  # its own fields that play never changes, and are worth compiling for
    rules: Rules
    encoding: Callable[[Any], Encoding]
    blank_state: Callable[[Any], Array]  # a one-game array with the options set and no cards
    #: The field that marks absent seats: its last rows, one for each, are all ones.
    marks_absence: str
    #: By field, how many entries on its last axis come after the seats.
    after_seats: Mapping[str, int]
    best_score: Callable[[Any], int]  # under these options
    powers: Callable[[Any], Sequence[str]] = lambda options: ()  # those a user's rule may replace

    @property
    def id(self) -> str:
        return f"{self.name}_v{self.version}"

    @property
    def command_name(self) -> str:
        return self.id.removesuffix("_v0").replace("_", "-")

    @cached_property
    def kernels(self) -> Kernels:
        return _kernels_for(self.title, self.rules, self.simultaneous)

    def num_actors(self, options: BaseOptions) -> int:
        """How many seats act in one step."""
        return options.num_players if self.simultaneous else 1

    def dealt_state(self, options: BaseOptions, seed: int) -> Array:
        states, seeds = self.blank_state(options), np.array([seed], np.uint64)
        self.kernels.deal_games(states, np.zeros(1, np.int64), seeds, states.copy())
        return states

    def __repr__(self) -> str:
        return f"<GameSpec {self.id}>"
