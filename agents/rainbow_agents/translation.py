"""Between a table's arrays and those of a policy with another `pad_to`, or a shorter history."""

import numpy as np

from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec

_NOWHERE = -1


class Translation:
    """`wanted` has the table's players. A field that only the table has is dropped."""

    def __init__(self, spec: GameSpec, table: BaseOptions, wanted: BaseOptions) -> None:
        ours, theirs = spec.encoding(table), spec.encoding(wanted)
        self._entries = np.full(theirs.observation.size, _NOWHERE)
        given = ours.decode(np.arange(ours.observation.size))
        for name, field in theirs.decode(self._entries).items():
            if tail := spec.after_seats.get(name):
                _copy_overlap(given[name][..., :-tail], field[..., :-tail])
                _copy_overlap(given[name][..., -tail:], field[..., -tail:])
            else:
                _copy_overlap(given[name], field)
        self._absent = np.zeros(theirs.observation.size, np.int8)
        if absent := wanted.seats - wanted.num_players:
            theirs.decode(self._absent)[spec.marks_absence][-absent:] = 1
        numbers = {name: number for number, name in enumerate(ours.action_names)}
        self._actions = np.array([numbers.get(name, _NOWHERE) for name in theirs.action_names])

    def inputs(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """The observations and masks that the policy's own options would give."""
        seen = np.where(self._entries == _NOWHERE, self._absent, observations[:, self._entries])
        return seen, masks[:, self._actions] * (self._actions != _NOWHERE)

    def actions(self, chosen: Array) -> Array:
        """The table's numbers for the policy's actions."""
        return np.asarray(self._actions[chosen])


def translation_for(spec: GameSpec, table: BaseOptions, wanted: BaseOptions) -> Translation | None:
    """`None` if the arrays are alike."""
    layouts = [spec.encoding(options).observation.describe() for options in (table, wanted)]
    return None if layouts[0] == layouts[1] else Translation(spec, table, wanted)


def _copy_overlap(source: Array, target: Array) -> None:
    overlap = tuple(map(slice, map(min, source.shape, target.shape)))
    target[overlap] = source[overlap]
