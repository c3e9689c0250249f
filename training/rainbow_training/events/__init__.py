"""What happens in a game besides its reward, read from tensors of observations and actions.

Each game has a module of its name here, with a function for each event. The learner logs how
often each happens, and can pay for it. Configs name events, so this package loads without torch.
"""

from functools import wraps
from importlib import import_module
from typing import Any

from rainbow_envs.core.spec import GameSpec
from rainbow_training.events.played import Event, Played

__all__ = ["IDLE", "PROGRESS", "Event", "Played", "events_of"]

IDLE = "idle"  # the event of a step that costs the players nothing
PROGRESS = "progress"  # and of one that shows that they are not going in circles


def events_of(spec: GameSpec) -> dict[str, Any]:
    events = import_module(f"{__name__}.{spec.name}").EVENTS
    return {event.__name__: _either_call(event) for event in events}


def _either_call(event: Event) -> Any:
    return wraps(event)(lambda *given: event(Played(*given, given[1]) if given[1:] else given[0]))
