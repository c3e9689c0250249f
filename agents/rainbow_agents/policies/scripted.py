"""Policies written as compiled functions of one observation, which makes them fair and fast."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

import numpy as np

from rainbow_agents.policies.held_out import note_call
from rainbow_agents.policies.translation import SeatCount, Translation, translation_for
from rainbow_envs.core.options import BaseOptions, without_additions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.jit.compiling import kernel
from rainbow_envs.jit.fingerprint import is_ours
from rainbow_envs.seating.kernel import Choose
from rainbow_envs.seating.others import CompiledPolicy
from rainbow_envs.seating.policy import TRAITS
from rainbow_envs.support.errors import InputError


@cache
def _kernel_for(title: str, choose: Choose) -> Callable[[Array, Array, int, Array], None]:
    @kernel(title)
    def choose_all(observations: Array, masks: Array, players: int, actions: Array) -> None:
        for row in range(len(actions)):
            actions[row] = choose(observations[row], masks[row], players)

    return choose_all


class ScriptedPolicy(CompiledPolicy):
    """A subclass gives `choose`. It may compare an observation's values, but not index by them."""

    choose: Choose
    held_out_as: str | None = None  # its name in that pool
    history: ClassVar[int] = 0  # the moves that its observation shows
    _translation: Translation | None = None  # these two for a pickle that lacks them
    _seat_count: SeatCount | None = None

    def __init__(self, spec: GameSpec, options: BaseOptions) -> None:
        if self.history > options.history:
            options = replace(options, history=self.history)
            self.wants_observation = {"history": self.history}
        encoding = spec.encoding(options)
        own = replace(without_additions(options), history=self.history, pad_to=None)
        self._title = f"the {type(self).__name__.lower()} player of {spec.title}"
        self._sizes = encoding.observation.size, encoding.num_actions
        self._players = options.num_players
        self._translation = translation_for(spec, options, own)
        self._seat_count = SeatCount(spec, options)

    def __call__(self, observations: Array, masks: Array) -> Any:
        note_call(self.held_out_as)
        if hasattr(masks, "__cuda_array_interface__"):
            from rainbow_agents.policies.scripted_cuda import choose_on_gpu  # needs the extra

            table = self._sizes, self._players, self._translation
            return choose_on_gpu(self, self._title, type(self).choose, table, observations, masks)
        observations, masks = (np.array(rows, np.int8, order="C") for rows in (observations, masks))
        rows = masks.shape[:-1]
        if (observations.shape, masks.shape) != tuple((*rows, size) for size in self._sizes):
            raise InputError(
                f"expected rows of {self._sizes[0]} and {self._sizes[1]} entries for "
                f"{self._players} players, not shapes {observations.shape} and {masks.shape}; "
                "give load_policy the table's options"
                + (f", with a history of at least {self.history}" if self.history else "")
            )
        seen, legal = (array.reshape(-1, array.shape[-1]) for array in (observations, masks))
        if self._seat_count is not None:
            self._seat_count.check(seen)
        if self._translation is None:
            return self._choose(seen, legal).reshape(rows)
        seen, legal = map(np.ascontiguousarray, self._translation.inputs(seen, legal))
        return self._translation.actions(self._choose(seen, legal)).reshape(rows)

    def chooser(self, spec: GameSpec, options: BaseOptions) -> Choose | None:
        """Only for our own classes: a user's may act in any way, and no kernel of it is cached."""
        encoding = spec.encoding(options)
        table = (encoding.observation.size, encoding.num_actions), options.num_players
        kind, has_hooks = type(self), any(hasattr(self, trait) for trait in TRAITS)
        is_plain = is_ours(kind) and kind.__call__ is ScriptedPolicy.__call__ and not has_hooks
        fits = table == (self._sizes, self._players) and not self.history
        return kind.choose if is_plain and fits else None

    def _choose(self, observations: Array, masks: Array) -> Array:
        actions = np.empty(len(masks), np.int64)
        _kernel_for(self._title, type(self).choose)(observations, masks, self._players, actions)
        return actions
