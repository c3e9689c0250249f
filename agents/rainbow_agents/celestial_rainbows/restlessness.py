"""A temperature that rises while a table draws no card, so that a network never goes in circles.

In Celestial Rainbows time is free while no row lies on the table, and an observation does not show
how long the players have been passing or swapping. So each seat counts that for itself.
"""

import numpy as np

from rainbow_agents.networks.architectures import KERNELS
from rainbow_envs.celestial_rainbows.encoding import FIELDS
from rainbow_envs.celestial_rainbows.state import ACTIONS_PER_TURN
from rainbow_envs.core.cards import ABSENT
from rainbow_envs.core.layout import Layout
from rainbow_envs.core.record import Array
from rainbow_envs.jit.compiling import kernel
from rainbow_envs.jit.intrinsics import get_word
from rainbow_envs.support.errors import InputError

#: The deck's size when the seat last acted, the table's turns since it changed, and the rounds.
MEMORY_SIZE = 3
_PATIENCE = 16  # turns with no draw, which add 1 to the temperature
_LATE = 64  # rounds, which add 1 too: short waits can also fill the usual `max_cycles`


def warmth(layout: Layout, observations: Array, memory: Array) -> Array:
    """What to add to each row's temperature. `memory` is edited in place."""
    if observations.shape[1:] != (layout.size,) or memory.shape != (len(observations), MEMORY_SIZE):
        raise InputError(
            f"expected {layout.size} entries and {MEMORY_SIZE} floats of memory a row, "
            f"not {observations.shape} and {memory.shape}"
        )
    seats = layout.slices["to_move"].stop - layout.slices["to_move"].start
    counts, found = np.array(memory, np.float32, order="C"), np.empty(len(memory))
    _count(np.ascontiguousarray(observations, np.int8), seats, counts, found)
    memory[:] = counts
    return found


@kernel(KERNELS)
def _count(observations: Array, seats: int, memory: Array, found: Array) -> None:
    at = FIELDS[seats]
    for row in range(len(memory)):
        seen, last_deck, waited, rounds = (
            observations[row],
            memory[row, 0],
            memory[row, 1],
            memory[row, 2],
        )
        deck, has_picked = seen[at.deck_size], seen[at.picked_for] or seen[at.picked_for + 1]
        if seen[at.actions_left] == ACTIONS_PER_TURN and not has_picked:
            rounds += 1
            for seat in range(seats):
                waited += get_word(seen, at.face_up + 8 * seat) != ABSENT
        if deck != last_deck or deck == 0:
            waited = 0
        memory[row, 0], memory[row, 1], memory[row, 2] = deck, waited, rounds
        found[row] = (waited / _PATIENCE) ** 4 + (rounds / _LATE) ** 8
