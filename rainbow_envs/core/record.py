"""The array types that compiled code works on."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: One game: a record of a structured array, with its fields as attributes.
State: TypeAlias = Any

PLAYING, TERMINATED, TRUNCATED = 0, 1, 2
MIN_PLAYERS, MAX_PLAYERS = 2, 8


def state_record(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """A game's record: the fields that shared code relies on, then the game's own."""
    shared = [
        ("rng", "u8"),  # the game's own random generator
        ("seed", "u8"),  # what it was dealt from; the next game's seed follows from this
        ("max_cycles", "i4"),
        ("num_players", "i1"),
        ("memory", "?"),  # whether observations hold what a seat remembers
        ("status", "i1"),  # PLAYING, TERMINATED or TRUNCATED
        ("player", "i1"),  # the first seat that acts now: always 0 in a simultaneous game
        ("seats", "i1"),  # that the arrays have room for: `pad_to`, or else `num_players`
        ("history", "i1"),  # moves that observations and views show
        ("logs_moves", "?"),  # in the game's own field `past`
        ("next_past", "i1"),
    ]
    return np.dtype((np.record, np.dtype([*shared, *fields], align=True)))
