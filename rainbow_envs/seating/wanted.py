"""The arrays that a policy asks for with `wants_observation`, at a table that has others."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from rainbow_envs.core.batch import Batch, records_of
from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.seating.mixture import Mixture
from rainbow_envs.support.checks import table
from rainbow_envs.support.errors import prefix_errors

NOWHERE = -1


def wanted_options(policy: object, options: BaseOptions) -> BaseOptions:
    """The table's options, with those that the policy declares. None of them is a rule."""
    declared = getattr(policy, "wants_observation", None) or {}
    changes = table(
        declared, "wants_observation", optional=(*options.additions, "pad_to", "memory")
    )
    with prefix_errors("the policy's wants_observation cannot be met here"):
        return replace(options, **changes)


def history_wanted(policy: object, options: BaseOptions) -> bool:
    """Whether the table must log its moves for this policy."""
    if isinstance(policy, Mixture):
        return any(history_wanted(member, options) for member in policy.members.values())
    return bool(getattr(policy, "wants_history", 0) or wanted_options(policy, options).history)


def action_numbers(at_table: Encoding, wanted: Encoding) -> Array:
    """The table's number for each of the wanted actions, or NOWHERE."""
    numbers = {name: number for number, name in enumerate(at_table.action_names)}
    return np.array([numbers.get(name, NOWHERE) for name in wanted.action_names])


class Columns:
    """Takes each row's entries at `places`, and `blank`'s wherever a place is NOWHERE.

    Places come in long runs, and copying those is several times quicker than indexing.
    """

    def __init__(self, places: Array, blank: Array | None = None) -> None:
        self._blank = np.zeros(len(places), np.int8) if blank is None else blank
        follows = (np.diff(places) == 1) & (places[:-1] != NOWHERE)
        edges = [0, *(np.flatnonzero(~follows) + 1).tolist(), len(places)]
        self._runs = [
            (np.s_[:, first:stop], np.s_[:, int(places[first]) : int(places[stop - 1]) + 1])
            for first, stop in pairwise(edges)
            if places[first] != NOWHERE
        ]

    def __call__(self, rows: Array) -> Array:
        out = np.empty((len(rows), len(self._blank)), rows.dtype)
        out[:] = self._blank
        for target, source in self._runs:
            out[target] = rows[source]
        return out


class WantedArrays:
    def __init__(self, batch: Batch, wanted: BaseOptions) -> None:
        encoding = batch.spec.encoding(wanted)
        self._fields = {"history": wanted.history, "seats": wanted.seats, "memory": wanted.memory}
        self._size = encoding.observation.size
        self.actions = action_numbers(batch.encoding, encoding)

    def observations(self, batch: Batch, games: Array, seats: Array) -> Array:
        states = records_of(batch).take(games)
        for name, value in self._fields.items():
            states[name] = value
        out = np.empty((len(games), self._size), np.int8)
        batch.spec.kernels.observe_seats(states, np.arange(len(games)), seats.astype(np.int64), out)
        return out

    def masks(self, at_table: Array) -> Array:
        return self._masks(at_table)

    @cached_property
    def _masks(self) -> Columns:
        return Columns(self.actions)
