"""What happens in a game besides its reward, read from tensors of observations and actions.

Each game has a module of its name here, with a function for each event. The learner logs how
often each happens, and can pay for it. Configs name events, so this package loads without torch.
"""

from importlib import import_module

from rainbow_envs.core.spec import GameSpec
from rainbow_training.events.played import Event, Played

__all__ = ["IDLE", "PROGRESS", "Event", "Played", "events_of"]

IDLE = "idle"  # the event of a step that costs the players nothing
PROGRESS = "progress"  # and of one that shows that they are not going in circles


def events_of(spec: GameSpec) -> dict[str, Event]:
    """By name, in the order of docs/events.md."""
    return {event.__name__: event for event in import_module(f"{__name__}.{spec.name}").EVENTS}
