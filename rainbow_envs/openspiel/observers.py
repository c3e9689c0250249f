"""What OpenSpiel's states show to a player."""

import numpy as np

from rainbow_envs.core.layout import Layout
from rainbow_envs.openspiel.state import SpielState
from rainbow_envs.support.errors import InputError


class Observer:
    """The observation of our other envs, as floats. It is all zeros before the deal."""

    def __init__(self, layout: Layout) -> None:
        self.tensor = np.zeros(layout.size, np.float32)
        self.dict = {name: np.atleast_1d(part) for name, part in layout.decode(self.tensor).items()}
        self._slices = layout.slices

    def set_from(self, state: SpielState, player: int) -> None:
        now = state._node.now
        self.tensor[:] = now.game.observe(player)["observation"] if now else 0

    def string_from(self, state: SpielState, player: int) -> str:
        if (now := state._node.now) is None:
            return ""
        seen = now.game.observe(player)["observation"].tolist()
        return " ".join(f"{name}={seen[part]}" for name, part in self._slices.items())


class InformationState:
    """Everything that a player has seen and done. It has no bound, and so no tensor."""

    def __init__(self) -> None:
        self.tensor = None
        self.dict: dict[str, object] = {}

    def set_from(self, state: SpielState, player: int) -> None:
        raise InputError("there is no information-state tensor: use observation_tensor()")

    def string_from(self, state: SpielState, player: int) -> str:
        if (now := state._node.now) is None:
            return f"seat={player}"
        return "\n".join([now.account(player), *now.choice(player, state._node.waiting or {})])
