"""A weighted population of policies, as one policy."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError

READS_NO_OBSERVATION = ("wants_views", "wants_games", "cheats")
_MAX_WEIGHT = 1e300


class Mixture:
    """Each seat draws one member for a whole game.

    `given` takes each policy, or its name, to a weight. `members` and `weights` are by name, and
    those weights sum to 1. A member stays a name until the mixture is seated at a table.
    """

    def __init__(self, given: Mapping[Any, float]) -> None:
        if not isinstance(given, Mapping) or not given:
            raise InputError(
                f'a mixture takes policies to weights, as in {{"greedy": 3}}, not {shown(given)}'
            )
        self.given = dict(given)
        entries = [
            (name_of(each), each, _checked(weight, name_of(each))) for each, weight in given.items()
        ]
        if not any(weight for _, _, weight in entries):
            raise InputError("a mixture's weights are all 0; give one member more")
        self.__name__ = "{" + ",".join(f"{name}={weight:g}" for name, _, weight in entries) + "}"
        self._take(entries)

    @staticmethod
    def of(policies: Sequence[Any], weights: Iterable[float]) -> "Mixture":
        """For loaded policies, which may be repeated or unhashable."""
        places = {str(place): weight for place, weight in enumerate(weights)}
        return Mixture(places).loaded(lambda place: policies[int(place)])

    def _take(self, entries: Iterable[tuple[str, Any, float]]) -> None:
        self.members: dict[str, Any] = {}
        weights = {}
        for place, (name, member, weight) in enumerate(entries, 1):
            if weight:
                unique = f"{name} #{place}" if name in weights else name
                self.members[unique], weights[unique] = member, weight
        total = math.fsum(weights.values())
        self.weights = {name: weight / total for name, weight in weights.items()}
        self._rng = np.random.default_rng()

    def loaded(self, load: Callable[[Any], Any]) -> "Mixture":
        """With each member loaded. One that turns out to be several shares its weight out."""
        entries = []
        for name, member in self.members.items():
            policy, weight = load(member), self.weights[name]
            if not isinstance(policy, Mixture):
                entries.append((name, policy, weight))
                continue
            for inner, share in policy.weights.items():
                entries.append((inner, policy.members[inner], weight * share))
        mixture = Mixture(self.given)
        mixture._take(entries)
        return mixture

    @property
    def memory_size(self) -> int:
        """One more than the seat's member, or 0 before it has drawn; then that member's memory."""
        return 1 + max(getattr(member, "memory_size", 0) for member in self.members.values())

    @property
    def cheats(self) -> bool:
        return any(getattr(member, "cheats", False) for member in self.members.values())

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)
        for member in self.members.values():
            if callable(seed_member := getattr(member, "seed", None)):
                seed_member(int(self._rng.integers(2**32)))

    def play(self, memory: Array, ask: Callable[[int, Array, Array], Any]) -> Array:
        """`ask(index, rows, memory)` gives that member's actions, and edits its own memory."""
        is_new, weights = memory[:, 0] == 0, list(self.weights.values())
        memory[is_new, 0] = 1 + self._rng.choice(len(weights), is_new.sum(), p=weights)
        actions = np.zeros(len(memory), np.int64)
        for index, member in enumerate(self.members.values()):
            if len(rows := np.flatnonzero(memory[:, 0] == 1 + index)):
                own = rows, slice(1, 1 + getattr(member, "memory_size", 0))
                actions[rows] = ask(index, rows, kept := memory[own])
                memory[own] = kept
        return actions

    def __call__(self, observations: Array, masks: Array, memory: Array | None = None) -> Array:
        """For a caller with arrays of its own. An env or an evaluation serves every member."""
        for name, member in self.members.items():
            if not callable(member):
                raise InputError(f"{name} is not loaded; call load_policy(mixture, game) first")
            if any(getattr(member, trait, False) for trait in READS_NO_OBSERVATION):
                raise InputError(f"{name} reads no observations; seat this mixture in an env")
        if memory is None:
            raise InputError(
                f"a mixture has a memory: pass it a third argument, {self.memory_size} floats a row"
            )
        members = list(self.members.values())

        def ask(index: int, rows: Array, own: Array) -> Any:
            return members[index](observations[rows], masks[rows], *([own] if own.size else []))

        return self.play(memory, ask)


def _checked(weight: Any, name: str) -> float:
    is_number = isinstance(weight, Real) and not isinstance(weight, bool)
    if not is_number or not 0 <= weight <= _MAX_WEIGHT:
        raise InputError(
            f"the weight of {name} must be a finite number, 0 or more, not {shown(weight)}"
        )
    return float(weight)


def name_of(policy: object) -> str:
    if isinstance(policy, str | os.PathLike):
        return str(os.fspath(policy))
    return str(getattr(policy, "__name__", type(policy).__name__))
