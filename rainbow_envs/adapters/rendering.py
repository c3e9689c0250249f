"""The render modes that every environment shares."""

from typing import Any

from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.reading import choice, whole_number

RENDER_MODES = ("ansi",)
RENDER_FPS = 4


class Renderer:
    """Draws a game as `seat` sees it, or with every card showing if `seat` is `None`."""

    def __init__(self, mode: str | None, seat: int | None, num_players: int) -> None:
        self.mode = None if mode is None else choice(mode, "render_mode", RENDER_MODES)
        self.seat = None if seat is None else whole_number(seat, "render_seat", 0, num_players - 1)

    @property
    def is_live(self) -> bool:
        """Whether the env draws itself after every reset and step."""
        return self.mode == "human"

    def render(self, game: BaseGame[Any, Any]) -> Any:
        return None if self.mode is None else game.to_text(self.seat)

    def close(self) -> None:
        pass
