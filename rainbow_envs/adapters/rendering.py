"""The render modes that every environment shares. pygame is imported only when it is needed."""

import os
import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import choice, whole_number
from rainbow_envs.support.errors import require_extra

if TYPE_CHECKING:
    from rainbow_envs.render.window import Window

RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 4


def render_metadata() -> dict[str, Any]:
    """New for each env, because Gymnasium's vector envs write into their first env's metadata."""
    return {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}


class Renderer:
    """Draws a game as `seat` sees it, or with every card showing if `seat` is `None`."""

    def __init__(self, mode: str | None, seat: int | None, num_players: int) -> None:
        self.mode = None if mode is None else choice(mode, "render_mode", RENDER_MODES)
        self.seat = None if seat is None else whole_number(seat, "render_seat", 0, num_players - 1)
        if self.seat is not None and self.mode is None:
            warnings.warn("render_seat has no effect without a render_mode", stacklevel=2)
        self._window: Window | None = None
        if self.mode in ("rgb_array", "human"):
            require_extra("render", "pygame")

    @cached_property
    def is_live(self) -> bool:
        """Whether the env draws itself after every reset and step."""
        return self.mode == "human"

    def render(self, game: BaseGame[Any, Any]) -> str | Array | None:
        if self.mode == "ansi":
            return game.to_text(self.seat, color=not os.environ.get("NO_COLOR"))
        if self.mode == "rgb_array":
            from rainbow_envs.render.painting import pixels

            return pixels(game.to_picture(self.seat))
        if self.mode == "human":
            from rainbow_envs.render.window import Window

            if self._window is None:
                self._window = Window(game.spec.title, RENDER_FPS)
            self._window.show(game.to_picture(self.seat))
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens a window of its own."""
        return vars(self) | {"_window": None}
