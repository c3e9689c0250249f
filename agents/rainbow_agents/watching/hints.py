"""Hints from a policy."""

from typing import Any

from rainbow_agents import load_policy
from rainbow_agents.loading import label
from rainbow_agents.watching.live_game import LiveGame
from rainbow_envs import Policy, RainbowError
from rainbow_envs.core.game import BaseGame
from rainbow_envs.seating.wanted import history_wanted

DEFAULT_ADVISER = "champion"


class Adviser:
    """A named policy is checked at once. The default one is loaded only if somebody asks."""

    def __init__(self, name: str | None, game: BaseGame[Any, Any]) -> None:
        self._name = DEFAULT_ADVISER if name is None else name
        self._policy = None if name is None else self._load(game)
        self.wants_history = history_wanted(self._policy, game.options)

    def _load(self, game: BaseGame[Any, Any]) -> Policy:
        return load_policy(self._name, game.spec.id, **game.options.to_dict())

    def hint(self, live: LiveGame) -> tuple[str | None, str]:
        """A move, if there is one to be had, and what to tell the person."""
        try:
            if self._policy is None:
                self._policy = self._load(live.game)
            move = live.suggestion(self._policy)
        except RainbowError as error:  # a missing hint must not end the game
            return None, f"No hint: {error}"
        return move, f"Hint from {label(self._name, self._policy)}: {move}  (y plays it)"
