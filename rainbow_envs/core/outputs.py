"""The arrays that a step of a batch fills."""

import weakref
from collections import deque
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import described, shown
from rainbow_envs.support.errors import InputError

_SMALL = 1 << 15  # bytes that the allocator serves from memory that it already holds
_SPARES = 3  # a loop holds the last step, and sometimes the one before, while it makes the next


class Step(NamedTuple):
    """What a batch returns: arrays with one row for each game.

    Where all seats move at once, as in Bunny Bop, `observation`, `action_mask`, `reward`, `score`
    and `final_observation` have a second axis, for the seats.

    Attributes:
        observation: The int8 observation of whoever acts next. After an automatic reset, it is that
            of the new game.
        action_mask: That seat's int8 action mask, with 1 for each legal action.
        reward: The float32 reward of this step.
        terminated: Whether this step ended the game by its rules.
        truncated: Whether `max_cycles` cut the game short at this step.
        player: The seat that acts next. It is 0 where all seats move at once.
        score: The true score that this step reached, before any automatic reset.
        final_observation: The last observation of a game that ended. Other rows mean nothing.
    """

    observation: Array
    action_mask: Array
    reward: Array
    terminated: Array
    truncated: Array
    player: Array
    score: Array
    final_observation: Array


class _Recycler:
    """Large int8 arrays, in memory that is used again once nothing refers to it.

    Fresh memory costs a page fault every 4 KB, which can take longer than the step itself.
    """

    def __init__(self, *shape: int) -> None:
        self._shape, self._is_small = shape, prod(shape) < _SMALL
        self._lent: deque[tuple[weakref.ref[Array], Array, Array]] = deque(maxlen=_SPARES)

    def take(self) -> tuple[Array, Array]:
        """An array, and a flag for each row. Both begin as zeros, and return as they were left."""
        for index, (borrower, *spare) in enumerate(self._lent):
            if borrower() is None:
                memory, flags = spare
                del self._lent[index]
                break
        else:
            memory, flags = np.zeros(self._shape, np.int8), np.zeros(self._shape[0], bool)
            if self._is_small:
                return memory, flags
        # Views refer to the nearest array that is no view of another, so all keep this one alive.
        array = np.asarray(memory.data)
        self._lent.append((weakref.ref(array), memory, flags))
        return array, flags

    def forget(self) -> None:
        self._lent.clear()


class Outputs:
    """Gives a `Step`, and the same arrays as kernels take them: with an axis for the actors."""

    def __init__(self, encoding: Encoding, games: int, actors: int, simultaneous: bool) -> None:
        self._slots, self._simultaneous = (games, actors), simultaneous
        self._observations = _Recycler(games, actors, encoding.observation.size)
        self._masks = _Recycler(games, actors, encoding.num_actions)
        self._finals = _Recycler(games, actors, encoding.observation.size)
        self._last_given: tuple[Step, tuple[Array, ...]] | None = None

    def new(self) -> tuple[Step, tuple[Array, ...]]:
        games, (finals, ended) = self._slots[0], self._finals.take()
        arrays = (
            self._observations.take()[0],
            self._masks.take()[0],
            np.empty(self._slots, np.float32),
            np.empty(games, bool),
            np.empty(games, bool),
            np.empty(games, np.int8),
            np.empty(self._slots, np.int8),
            finals,
        )
        if self._simultaneous:
            return Step(*arrays), (*arrays, ended)
        return Step(*(a[:, 0] if a.ndim > 1 else a for a in arrays)), (*arrays, ended)

    def given(self, out: Step) -> tuple[Step, tuple[Array, ...]]:
        if self._last_given is None or self._last_given[0] is not out:
            if not isinstance(out, Step):
                raise InputError(f"out must be a Step of this batch, not {shown(out)}")
            model, (*arrays, ended) = self.new()
            for name, array, wanted in zip(Step._fields, out, model, strict=True):
                fits = isinstance(array, np.ndarray) and array.flags.carray
                if not fits or described(array) != described(wanted):
                    raise InputError(
                        f"out.{name} must be writable, contiguous {described(wanted)}, in NumPy"
                    )
            for (name, one), (other_name, other) in combinations(out._asdict().items(), 2):
                if np.may_share_memory(one, other):
                    raise InputError(
                        f"out.{name} and out.{other_name} share memory; use two arrays"
                    )
            shaped = (a.reshape(b.shape) for a, b in zip(out, arrays, strict=True))
            self._last_given = out, (*shaped, ended)
            # Spares are no use now, and `out` may be one whose rows we would not track.
            for recycler in (self._observations, self._masks, self._finals):
                recycler.forget()
        self._last_given[1][-1].fill(False)  # the caller's earlier final observations stay
        return self._last_given
