"""One game's record, with the buffers that its kernels work in. Every argument is trusted."""

import numpy as np

from rainbow_envs.core.kernels import legal_bits_for
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec


class Engine:
    def __init__(self, spec: GameSpec, options: BaseOptions, states: Array) -> None:
        self.states, self.kernels, self.encoding = states, spec.kernels, spec.encoding(options)
        self._num_actions = self.encoding.num_actions
        self._legal = legal_bits_for(self._num_actions)
        self._actions = np.zeros(spec.num_actors(options), np.int64)
        #: The last step's status, next player, and one reward an actor.
        self.outcome = np.zeros(2 + len(self._actions))

    def observe(self, seat: int) -> dict[str, Array]:
        observation = np.empty(self.encoding.observation.size, np.int8)
        mask = np.empty(self._num_actions, np.int8)
        self.kernels.observe_one(self.states, seat, self._legal, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def try_step(self, actions: list[int]) -> int:
        """Play one action an actor, or change nothing and return the first actor who may not."""
        self._actions[:] = actions
        return self.kernels.step_one(
            self.states, self._actions, self._num_actions, self._legal, self.outcome
        )
