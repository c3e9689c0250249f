"""The events of Celestial Rainbows. Configs name them, so this loads without torch."""

from typing import TYPE_CHECKING

from rainbow_envs.celestial_rainbows.state import NUM_POWERS
from rainbow_envs.core.layout import Encoding
from rainbow_training.events import IDLE, PROGRESS

if TYPE_CHECKING:
    from torch import Tensor


def good_karma(encoding: Encoding, seen: "Tensor", actions: "Tensor") -> "Tensor":
    """A card is picked for Good Karma, which the next action must complete."""
    return _is_among(actions, encoding.actions.slices["karma"])


def cleared_row(encoding: Encoding, seen: "Tensor", actions: "Tensor") -> "Tensor":
    """Good Karma takes the last card of a row."""
    at, rows_start = encoding.observation.slices, encoding.actions.slices["partner"].stop
    rows_start -= 8 * NUM_POWERS
    row = ((actions - rows_start) >> 3).clamp(0, NUM_POWERS - 1)
    size = seen[..., at["row_sizes"]].gather(-1, row[..., None])[..., 0]
    return (seen[..., at["picked_for"].stop - 1] == 1) & (size == 1)


def idle(encoding: Encoding, seen: "Tensor", actions: "Tensor") -> "Tensor":
    """With no row to feed and cards in the deck, the end of a turn brings the end no nearer."""
    at = encoding.observation.slices
    return (seen[..., at["row_sizes"].start] == 0) & (seen[..., at["deck_size"].start] > 0)


def progress(encoding: Encoding, seen: "Tensor", actions: "Tensor") -> "Tensor":
    """A card is built, or discarded as a Last Resort."""
    kinds = encoding.actions.slices
    return _is_among(actions, kinds["build"]) | _is_among(actions, kinds["last_resort"])


def _is_among(actions: "Tensor", kind: slice) -> "Tensor":
    return actions.ge(kind.start) & actions.lt(kind.stop)


EVENTS = {"karma": good_karma, "cleared_row": cleared_row, IDLE: idle, PROGRESS: progress}
