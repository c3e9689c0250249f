"""One game's record, with the buffers that its kernels work in. Every argument is trusted."""

import numpy as np

from rainbow_envs.core.kernels import legal_bits_for
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec

_INT8 = np.dtype(np.int8)


class Engine:
    def __init__(self, spec: GameSpec, options: BaseOptions, states: Array) -> None:
        self.states, self.kernels, self.encoding = states, spec.kernels, spec.encoding(options)
        self._num_seen = self.encoding.observation.size
        self._num_actions = self.encoding.num_actions
        self._legal = legal_bits_for(self._num_actions)
        self._actions = np.zeros(spec.num_actors(options), np.int64)
        #: The last step's status, next player, and one reward an actor.
        self.outcome = np.zeros(2 + len(self._actions))

    def observe(self, seat: int) -> dict[str, Array]:
        seen, mask = np.empty(self._num_seen, _INT8), np.empty(self._num_actions, _INT8)
        self.kernels.observe_one(self.states, seat, self._legal, seen, mask)
        return {"observation": seen, "action_mask": mask}

    def try_step(self, actions: list[int]) -> int:
        """Play one action an actor, or change nothing and return the first actor who may not."""
        self._actions[:] = actions
        step_one = self.kernels.step_one
        return step_one(self.states, self._actions, self._num_actions, self._legal, self.outcome)
