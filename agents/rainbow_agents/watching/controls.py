"""How a person chooses a move. Each game's folder has a `controls.py` and a `web_controls.py`."""

import importlib
from typing import Any, Protocol

from rainbow_envs.core.game import BaseGame
from rainbow_envs.render.clicks import WebControls


class Controls(Protocol):
    """Made as `Controls(game, seat)` for one decision."""

    help: str

    def menu(self) -> str:
        """What can be chosen now."""

    def read(self, text: str) -> str | None:
        """The notation of the move that a line or a key means, or `None` if `menu` has changed.

        The move need not be legal. Raises `IllegalMoveError` for text that means nothing.
        """


def controls_for(game: BaseGame[Any, Any], seat: int) -> Controls:
    module = importlib.import_module(f"rainbow_agents.{game.spec.name}.controls")
    controls: Controls = module.Controls(game, seat)
    return controls


def web_controls_for(game: BaseGame[Any, Any], seat: int) -> WebControls:
    module = importlib.import_module(f"rainbow_agents.{game.spec.name}.web_controls")
    controls: WebControls = module.WebControls(game, seat)
    return controls
