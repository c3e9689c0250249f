"""The options that every game has."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from rainbow_envs.core.history import MAX_HISTORY
from rainbow_envs.core.record import MAX_PLAYERS, MIN_PLAYERS, Array
from rainbow_envs.support.checks import flag, normalized, table, whole_number

MAX_CYCLES = 1_000_000

Value = TypeVar("Value")
OptionsT = TypeVar("OptionsT", bound="BaseOptions")


def variant(default: Value) -> Value:
    """An option that version 1 of the formats lacks. Files name it only if it is changed."""
    return field(default=default, metadata={"is_variant": True})


def limit_or_none(value: object, name: str, low: int, high: int) -> int | None:
    """TOML and command lines have no null, so the word "none" stands for it."""
    if value is None or (isinstance(value, str) and normalized(value) in ("none", "null")):
        return None
    return whole_number(value, f"{name}, if not none,", low, high)


@dataclass(frozen=True, kw_only=True)
class BaseOptions:
    """A game's options, checked and frozen. Every game has these.

    Attributes:
        num_players: The number of players, from 2 to 8.
        memory: Whether observations hold what a seat remembers. `False` zeroes the fields marked
            "memory", for recurrent agents.
        history: How many of the last moves, from 0 to 32, observations and views also hold. In
            Bunny Bop a move is a tick.
        pad_to: Pads the observations, states and actions to those of this many players, from
            `num_players` to 8, so that one policy can play at tables of any size.
        game_id: The game that these options are for.
        additions: The options that append fields to the observation, in order. Each is 0 for none.
    """

    game_id: ClassVar[str]
    additions: ClassVar[tuple[str, ...]] = ("history",)
    num_players: int = 4
    max_cycles: int
    reward: str
    memory: bool = True
    history: int = variant(0)
    pad_to: int | None = variant(None)

    def __post_init__(self) -> None:
        self._set(
            num_players=whole_number(self.num_players, "num_players", MIN_PLAYERS, MAX_PLAYERS),
            max_cycles=whole_number(self.max_cycles, "max_cycles", 1, MAX_CYCLES),
            memory=flag(self.memory, "memory"),
            history=whole_number(self.history, "history", 0, MAX_HISTORY),
        )
        self._set(pad_to=limit_or_none(self.pad_to, "pad_to", self.num_players, MAX_PLAYERS))

    @property
    def seats(self) -> int:
        """How many seats observations and actions have room for."""
        return self.pad_to or self.num_players

    def _set(self, **checked: object) -> None:
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_dict(cls, values: object) -> Self:
        """The options in a dict, checked.

        Args:
            values: The options by name. Those that are left out take their defaults.
        """
        return cls(**table(values, "options", optional=[each.name for each in fields(cls)]))

    def to_dict(self) -> dict[str, Any]:
        """The options as JSON values. Those of rule variants are left out if at their defaults."""
        off = {each.name: each.default for each in fields(self) if each.metadata}
        values = all_options(self).items()
        return {name: value for name, value in values if (name, value) not in off.items()}


def all_options(options: BaseOptions) -> dict[str, Any]:
    values = ((each.name, getattr(options, each.name)) for each in fields(options))
    return {name: list(value) if isinstance(value, tuple) else value for name, value in values}


def additions_of(options: BaseOptions) -> dict[str, Any]:
    return {name: getattr(options, name) for name in options.additions}


def without_additions(options: OptionsT, names: Iterable[str] | None = None) -> OptionsT:
    """Without those that are named, or else without any."""
    off: dict[str, Any] = dict.fromkeys(options.additions if names is None else names, 0)
    return replace(options, **off)


def needs_version_2(options: BaseOptions) -> bool:
    """Whether version 1 of the formats cannot hold these options."""
    variants = {each.name for each in fields(options) if each.metadata}
    return not options.game_id.endswith("_v0") or bool(variants & options.to_dict().keys())


def new_state(record: np.dtype[Any], options: BaseOptions) -> Array:
    """One zeroed record that holds the options that every game has."""
    states = np.zeros(1, record)
    for name in ("num_players", "max_cycles", "memory", "history", "seats"):
        states[name] = getattr(options, name)
    states["logs_moves"] = options.history > 0
    return states
