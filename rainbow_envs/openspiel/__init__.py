"""Importing this registers the games with OpenSpiel, for `pyspiel.load_game`."""

from rainbow_envs.support.errors import require_extra

require_extra("openspiel", "pyspiel")

from rainbow_envs.openspiel.game import SpielGame, register_all  # noqa: E402
from rainbow_envs.openspiel.state import SpielState  # noqa: E402

__all__ = ["SpielGame", "SpielState"]

register_all()
