"""What happens in a game besides its reward, read from tensors of observations and actions.

A game may have a module of its name here, with a function for each event. The learner logs how
often each happens, and can pay for it.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.spec import GameSpec

if TYPE_CHECKING:
    from torch import Tensor

IDLE = "idle"  # the event of a step that costs the players nothing
PROGRESS = "progress"  # and of one that shows that they are not going in circles


class Event(Protocol):
    def __call__(self, encoding: Encoding, seen: "Tensor", actions: "Tensor") -> "Tensor":
        """Where it happens when these actions follow these observations."""


def events_of(spec: GameSpec) -> dict[str, Event]:
    name = f"{__name__}.{spec.name}"
    return import_module(name).EVENTS if find_spec(name) else {}
