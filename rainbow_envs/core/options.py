"""The options that every game has."""

from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np

from rainbow_envs.core.record import MAX_PLAYERS, MIN_PLAYERS, Array
from rainbow_envs.support.checks import flag, table, whole_number

MAX_CYCLES = 1_000_000


@dataclass(frozen=True, kw_only=True)
class BaseOptions:
    num_players: int = 4
    max_cycles: int
    reward: str
    memory: bool = True

    def __post_init__(self) -> None:
        self._set(
            num_players=whole_number(self.num_players, "num_players", MIN_PLAYERS, MAX_PLAYERS),
            max_cycles=whole_number(self.max_cycles, "max_cycles", 1, MAX_CYCLES),
            memory=flag(self.memory, "memory"),
        )

    def _set(self, **checked: object) -> None:
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_dict(cls, values: object) -> Self:
        return cls(**table(values, "options", optional=[field.name for field in fields(cls)]))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
        }


def new_state(record: np.dtype[Any], options: BaseOptions) -> Array:
    """One zeroed record that holds the options that every game has."""
    states = np.zeros(1, record)
    for name in ("num_players", "max_cycles", "memory"):
        states[name] = getattr(options, name)
    return states
