"""Between a table's arrays and a policy's with another `pad_to`, `history` or `foresight`."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rainbow_envs.core.options import BaseOptions, additions_of
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.assessment import Assessment, renumbered
from rainbow_envs.seating.joining import Joinable, kind_of
from rainbow_envs.seating.mixture import READS_NO_OBSERVATION, Mixture
from rainbow_envs.seating.policy import Policy, Pool
from rainbow_envs.seating.wanted import NOWHERE, Columns, action_numbers
from rainbow_envs.support.errors import InputError


class Translation:
    """`wanted` has room for the table's players. A field that only the table has is dropped."""

    def __init__(self, spec: GameSpec, table: BaseOptions, wanted: BaseOptions) -> None:
        ours, theirs = spec.encoding(table), spec.encoding(wanted)
        self._shapes = (ours.observation.size,), (ours.num_actions,)
        self._entries = np.full(theirs.observation.size, NOWHERE)
        given = ours.decode(np.arange(ours.observation.size))
        for name, field in theirs.decode(self._entries).items():
            if tail := spec.after_seats.get(name):
                _copy_overlap(given[name][..., :-tail], field[..., :-tail])
                _copy_overlap(given[name][..., -tail:], field[..., -tail:])
            else:
                _copy_overlap(given[name], field)
        self._absent = np.zeros(theirs.observation.size, np.int8)
        if absent := wanted.seats - table.num_players:
            theirs.decode(self._absent)[spec.marks_absence][-absent:] = 1
        self._actions = action_numbers(ours, theirs)

    def inputs(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """The observations and masks that the policy's own options would give."""
        if (given := (observations.shape[1:], masks.shape[1:])) != self._shapes:
            raise InputError(f"expected observations and masks of {self._shapes}, not {given}")
        return self._columns[0](observations), self._columns[1](masks)

    @cached_property
    def _columns(self) -> tuple[Columns, Columns]:
        return Columns(self._entries, self._absent), Columns(self._actions)

    @property
    def key(self) -> Hashable:
        """Equal for translations that do the same."""
        return self._shapes, *(a.tobytes() for a in (self._entries, self._absent, self._actions))

    def actions(self, chosen: Array) -> Array:
        """The table's numbers for the policy's actions."""
        return np.asarray(self._actions[chosen])

    @property
    def numbers(self) -> Array:
        """Those of all its actions."""
        return self._actions


def translation_for(spec: GameSpec, table: BaseOptions, wanted: BaseOptions) -> Translation | None:
    """`None` if the arrays are alike."""
    layouts = [spec.encoding(options).observation.describe() for options in (table, wanted)]
    return None if layouts[0] == layouts[1] else Translation(spec, table, wanted)


class SeatCount:
    """Padding makes tables of different sizes fit one policy, which would misplay in silence."""

    def __init__(self, spec: GameSpec, options: BaseOptions) -> None:
        encoding = spec.encoding(options)
        self._marks = encoding.decode(np.arange(encoding.observation.size))[spec.marks_absence]
        self._players, self._seats = options.num_players, options.seats

    def check(self, observations: Array) -> None:
        """One row is enough, since a batch has one size of table."""
        for row in observations[:1]:
            players = self._seats - np.count_nonzero((row[self._marks] == 1).all(axis=1))
            if players != self._players:
                raise InputError(
                    f"this policy was loaded for {self._players} players, and the table has "
                    f"{players}; give load_policy the table's options"
                )


class _Wrapped:
    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self.__name__ = getattr(policy, "__name__", type(policy).__name__)
        self.memory_size = getattr(policy, "memory_size", 0)

    def seed(self, seed: int | None) -> None:
        if hasattr(self._policy, "seed"):
            self._policy.seed(seed)


class Translated(_Wrapped, Joinable):
    """A policy of observations, at a table whose arrays are not those that it knows."""

    def __init__(self, policy: Any, translation: Translation) -> None:
        super().__init__(policy)
        self._translation = translation

    def __call__(self, observations: Array, masks: Array, *memory: Array) -> Array:
        inputs = self._translation.inputs(observations, masks)
        return self._translation.actions(self._policy(*inputs, *memory))

    def assess(self, observations: Array, masks: Array, *memory: Array) -> Assessment:
        found = self._policy.assess(*self._translation.inputs(observations, masks), *memory)
        return renumbered(found, self._translation.numbers, masks.shape[1])

    def kind(self) -> Hashable:
        return (inner := kind_of(self._policy)) and (inner, self._translation.key)

    def joined(self, members: Sequence[Any]) -> Policy:
        inner = self._policy.joined([member._policy for member in members])
        return Translated(inner, self._translation)


class _WithAdditions(_Wrapped):
    """It reads more than the table shows, and so asks for an observation of its own."""

    def __init__(self, policy: Any, wanted: dict[str, int], size: int) -> None:
        super().__init__(policy)
        self.wants_observation, self._size = wanted, size

    def __call__(self, observations: Array, masks: Array, *memory: Array) -> Any:
        return self._policy(self._checked(observations), masks, *memory)

    def assess(self, observations: Array, masks: Array, *memory: Array) -> Any:
        return self._policy.assess(self._checked(observations), masks, *memory)

    def _checked(self, observations: Array) -> Array:
        if np.shape(observations)[-1] != self._size:
            wanted = " and ".join(f"{name}={n}" for name, n in self.wants_observation.items())
            raise InputError(
                f"it reads more than this table shows: give the option {wanted} to the table "
                "and to load_policy"
            )
        return observations


class _WithoutMemory(_Wrapped):
    """It is shown zeros in the memory fields, while the other seats are shown theirs."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.wants_observation = {**(getattr(policy, "wants_observation", None) or {})}
        self.wants_observation["memory"] = False

    def __call__(self, observations: Array, masks: Array, *memory: Array) -> Any:
        return self._policy(observations, masks, *memory)


def without_memory(policy: Policy) -> Policy:
    if isinstance(policy, Mixture):
        return policy.loaded(without_memory)
    if any(getattr(policy, trait, False) for trait in READS_NO_OBSERVATION):
        raise InputError("a search, or any policy that reads views or games, is given the memory")
    return _WithoutMemory(policy)


def unwrapped(policy: Policy) -> Policy:
    """What `at_table` was given."""
    return unwrapped(policy._policy) if isinstance(policy, _Wrapped) else policy


def policies_in(policy: Policy) -> list[Policy]:
    """The policy unwrapped, or else each member of a pool or a mixture."""
    if isinstance(policy, Pool | Mixture):
        return [inner for member in policy.members.values() for inner in policies_in(member)]
    return [unwrapped(policy)]


def at_table(policy: Policy, spec: GameSpec, table: BaseOptions, trained: BaseOptions) -> Policy:
    lacking = {name: n for name, n in additions_of(trained).items() if n > getattr(table, name)}
    if lacking:
        shown = replace(table, **lacking)
        size = spec.encoding(shown).observation.size
        return _WithAdditions(at_table(policy, spec, shown, trained), lacking, size)
    translation = translation_for(spec, table, trained)
    return policy if translation is None else Translated(policy, translation)


def _copy_overlap(source: Array, target: Array) -> None:
    overlap = tuple(map(slice, map(min, source.shape, target.shape)))
    target[overlap] = source[overlap]
