"""What lenient environments do about an illegal action.

Standard checkers step without looking at masks, so they must survive one.
"""

import warnings

from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import choice

PENALTY = -1.0


class IllegalMoveWarning(UserWarning):
    """An environment survived an action that its mask forbade."""


def is_strict(on_illegal: object) -> bool:
    return choice(on_illegal, "on_illegal", ("warn", "raise")) == "raise"


def warn_illegal(spec: GameSpec, reason: str) -> None:
    outcome = (
        f"It counts as {spec.idle_action}"
        if spec.forgives_illegal
        else f"The game ends with {PENALTY:g} for that seat"
    )
    advice = 'Choose from the action mask, or pass on_illegal="raise" to get an error'
    warnings.warn(f"{reason}. {outcome}. {advice}.", IllegalMoveWarning, stacklevel=4)
