"""What lenient environments do about an illegal action.

Standard checkers step without looking at masks, so they must survive one.
"""

import warnings

import numpy as np

from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import choice

PENALTY = -1.0


class IllegalMoveWarning(UserWarning):
    """An environment survived an action that its mask forbade."""


def is_strict(on_illegal: object) -> bool:
    return choice(on_illegal, "on_illegal", ("warn", "raise")) == "raise"


def stand_in(masks: Array, idle_action: int) -> Array:
    """What a forgiven action counts as, for one mask or for a row of them."""
    return np.where(masks[..., idle_action], idle_action, masks.argmax(axis=-1))


def warn_illegal(spec: GameSpec, reason: str) -> None:
    outcome = (
        f"It counts as {spec.idle_action}, or as the first legal move where that is forbidden"
        if spec.forgives_illegal
        else f"The game ends with {PENALTY:g} for that seat"
    )
    advice = 'Choose from the action mask, or pass on_illegal="raise" to get an error'
    warnings.warn(f"{reason}. {outcome}. {advice}.", IllegalMoveWarning, stacklevel=4)
