"""A temperature that rises while a table draws no card, so that a network never goes in circles.

In Celestial Rainbows time is free while no row lies on the table, and an observation does not show
how long the players have been passing or swapping. So each seat counts that for itself.
"""

import numpy as np

from rainbow_envs.celestial_rainbows.state import ACTIONS_PER_TURN
from rainbow_envs.core.layout import Layout
from rainbow_envs.core.record import Array

#: The deck's size when the seat last acted, the table's turns since it changed, and the rounds.
MEMORY_SIZE = 3
_PATIENCE = 16  # turns with no draw, which add 1 to the temperature
_LATE = 64  # rounds, which add 1 too: short waits can also fill the usual `max_cycles`


def warmth(layout: Layout, observations: Array, memory: Array) -> Array:
    """What to add to each row's temperature. `memory` is edited in place."""
    seen = layout.decode(observations)
    deck, players = seen["deck_size"], (seen["face_up"].min(2) == 0).sum(1)
    begins_turn = (seen["actions_left"] == ACTIONS_PER_TURN) & ~seen["picked_for"].any(1)
    last_deck, waited, rounds = memory.T
    waited[:] = (waited + players * begins_turn) * (deck == last_deck) * (deck > 0)
    last_deck[:], rounds[:] = deck, rounds + begins_turn
    return np.asarray((waited / _PATIENCE) ** 4 + (rounds / _LATE) ** 8)
