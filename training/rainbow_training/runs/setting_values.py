"""Checks of the settings whose values are more than a number or a word."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rainbow_agents.loading import names_in
from rainbow_agents.policies.held_out import POOLS
from rainbow_envs.seating.mixture import Mixture
from rainbow_envs.seating.policy import Pool
from rainbow_envs.support.checks import (
    items,
    normalized,
    number,
    one_or_more,
    shown,
    table,
    whole_number,
    with_plain_keys,
)
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.key_values import value_of
from rainbow_training.runs.users_code import Named, named

AUTO = "auto"
MAX_OTHERS = 1024

Weighted = tuple[tuple[str, float], ...]


class Bonus(NamedTuple):
    amount: float
    until: float | None = None  # the share of the budget by which it has faded to 0

    def at(self, progress: float) -> float:
        return self.amount if self.until is None else self.amount * faded(progress, self.until)

    def stored(self) -> Any:
        return self.amount if self.until is None else self._asdict()


def faded(progress: float, until: float) -> float:
    return max(0, 1 - progress / until)


def text(value: object, field: str) -> str:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{field} must be a name, not {shown(value)}")
    return value if isinstance(value, Named) else value.strip()


def name_or_code(value: object, field: str, place: str = "") -> str:
    return named(value, place) if callable(value) else text(value, field)


def network(value: object, field: str) -> str:
    name = name_or_code(value, field)
    return name if is_code(name) or "." in name else normalized(name)


def shaping(value: object, field: str) -> str | None:
    is_none = value is None or (isinstance(value, str) and normalized(value) in ("", "none"))
    return None if is_none else name_or_code(value, field)


def is_code(name: str) -> bool:
    return ":" in name or name.startswith("<")


def threads(value: object, field: str) -> int | str:
    if isinstance(value, str) and normalized(value) == AUTO:
        return AUTO
    return whole_number(value, f"{field}, if not auto,", 1, 256)


def listed(value: object, field: str, each: Callable[..., Any], fewest: int) -> tuple[Any, ...]:
    entries = items(one_or_more(value), field, fewest, 64)
    return tuple(each(entry, f"each of {field}") for entry in entries)


def share_of_budget(value: object, field: str) -> float:
    return number(value, field, 1e-6, 1e6)


def bonuses(value: object, field: str) -> dict[str, Bonus]:
    """An event's entry is its amount, `[amount, until]`, or a table of those."""
    found = {}
    for event, entry in with_plain_keys(value, field).items():
        name = f"the bonus for {event}"
        if isinstance(entry, Mapping):
            keys = table(entry, name, ["amount"], ["until"])
            entry = [keys[part] for part in Bonus._fields if part in keys]
        amount, *until = items(one_or_more(entry), f"{name}, as [amount, until],", 1, 2)
        until = [share_of_budget(each, f"until, in {name},") for each in until if each is not None]
        found[event] = Bonus(number(amount, name, -100, 100), *until)
    return found


def others(value: object, field: str, game: str | None = None) -> Weighted:
    """Each name with its weight. Given the `game`, patterns and folders become their members.

    In a list each member counts once, and so does a mixture, whose members share their weight.
    """
    entries = items(one_or_more(value), field, 0, MAX_OTHERS)
    numbers: dict[int, int] = {}  # which tell apart objects that have no name

    def members(entry: object, is_mixed: bool) -> list[str]:
        if isinstance(entry, Pool):
            return list(entry.members)
        place = numbers.setdefault(id(entry), len(numbers) + 1) if callable(entry) else 0
        name = name_or_code(entry, f"each of {field}", f" {place}")
        is_kept = game is None or isinstance(name, Named) or (name in POOLS and not is_mixed)
        return [name] if is_kept else names_in(name, game)

    found: list[tuple[str, float]] = []
    for entry in entries:
        if isinstance(entry, str) and entry.strip().startswith("{"):
            entry = value_of(entry)
        if not isinstance(entry, Mapping | Mixture):
            found += [(name, 1.0) for name in members(entry, is_mixed=False)]
            continue
        weights = (Mixture(entry) if isinstance(entry, Mapping) else entry).given
        whole = sum(weights.values()) if len(entries) > 1 else 1
        for member in filter(weights.get, weights):
            names = members(member, is_mixed=True)
            found += [(name, weights[member] / whole / len(names)) for name in names]
    if any(weight != 1 for _, weight in found) and game and any(n in POOLS for n, _ in found):
        # In the table that is stored, a pool's members would share one weight.
        found = [(each, w) for name, w in found for each in members(name, is_mixed=True)]
    return tuple(found)


def stored_others(entries: Weighted) -> list[str] | dict[str, float]:
    if all(weight == 1 for _, weight in entries):
        return [name for name, _ in entries]
    return summed_weights(entries)


def summed_weights(entries: Weighted) -> dict[str, float]:
    return {name: sum(w for other, w in entries if other == name) for name, _ in entries}
