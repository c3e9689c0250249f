"""Named layouts. One list of fields drives a game's encoder, its decoder and the docs' tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from rainbow_envs.core.record import MAX_PLAYERS, MIN_PLAYERS, Array
from rainbow_envs.support.checks import choice, whole_number
from rainbow_envs.support.errors import InputError


class Field(NamedTuple):
    name: str
    shape: tuple[int, ...]
    high: int
    meaning: str

    @property
    def is_memory(self) -> bool:
        return False


class MemoryField(Field):
    """What a seat remembers, and cannot see now. The option `memory=False` blanks it."""

    @property
    def is_memory(self) -> bool:
        return True


class Layout:
    """Named fields, laid end to end in a flat array.

    Attributes:
        fields: Each field's `name`, `shape`, largest value `high` and `meaning`. Its `is_memory` is
            true if the option `memory=False` blanks it.
        slices: Where each field lies in the array, by name.
        size: The length of the array.
    """

    def __init__(self, *fields: Field) -> None:
        self.fields = fields
        self.slices: dict[str, slice] = {}
        self.size = 0
        for field in fields:
            self.slices[field.name] = slice(self.size, self.size + prod(field.shape))
            self.size += prod(field.shape)

    @property
    def high(self) -> Array:
        """The largest value of each entry. The smallest is 0."""
        return np.concatenate([np.full(prod(f.shape), f.high, np.int8) for f in self.fields])

    def decode(self, array: Any) -> dict[str, Any]:
        """Split the last axis into a dict of named fields. Leading axes are kept.

        Args:
            array: A NumPy array, or a torch tensor, which gives tensors that gradients pass
                through.
        """
        if not hasattr(array, "__torch_function__"):
            array = np.asarray(array)
        if array.shape[-1:] != (self.size,):
            raise InputError(f"expected {self.size} entries on the last axis, not {array.shape}")
        leading = array.shape[:-1]
        return {
            field.name: array[..., self.slices[field.name]].reshape((*leading, *field.shape))
            for field in self.fields
        }

    def describe(self) -> list[list[Any]]:
        """Names and shapes as JSON values, to store beside a network that reads this layout."""
        return [[field.name, list(field.shape)] for field in self.fields]


@dataclass(frozen=True)
class Encoding:
    """What the arrays of one game mean, under one set of options.

    Every game, env and batch has one, as `encoding`.

    Attributes:
        observation: The `Layout` of one seat's observation.
        state: The `Layout` of the global state, which has the hidden cards too.
        actions: The `Layout` of the actions and their mask, with a field for each kind of action.
        action_names: Each action's name, by its number.
    """

    observation: Layout
    state: Layout
    actions: Layout
    action_names: Sequence[str]

    @property
    def num_actions(self) -> int:
        """The size of the action space."""
        return self.actions.size

    def decode(self, observation: Any) -> dict[str, Any]:
        """Split an observation into a dict of named fields.

        Args:
            observation: One observation, an array or tensor of many, or an env's dict with its
                mask.
        """
        if isinstance(observation, dict):
            observation = observation["observation"]
        return self.observation.decode(observation)

    def action_to_text(self, action: int) -> str:
        """The name of an action."""
        return self.action_names[whole_number(action, "action", 0, self.num_actions - 1)]

    def action_from_text(self, text: str) -> int:
        """The number of an action.

        Args:
            text: Its name, which is one of `action_names`.
        """
        return self.action_names.index(choice(text, "action", self.action_names))


def offsets_by_players(layout_for: Callable[[int], Layout]) -> Array:
    """Where each field starts, and the `total`, for compiled code: `table[seats].field_name`."""
    names = [*layout_for(MIN_PLAYERS).slices, "total"]
    table = np.zeros(MAX_PLAYERS + 1, np.dtype((np.record, [(name, "i8") for name in names])))
    for players in range(MIN_PLAYERS, MAX_PLAYERS + 1):
        layout = layout_for(players)
        table[players] = *(part.start for part in layout.slices.values()), layout.size
    return table
