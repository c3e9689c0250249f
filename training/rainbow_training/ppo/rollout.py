"""One rollout, in tensors on the learner's device."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from torch import Tensor

from rainbow_training.torch_modules.memory import Past

UNTAUGHT = -1


class Minibatch(NamedTuple):
    observations: Tensor
    log_probs: Tensor
    values: Tensor
    returns: Tensor


class Rollout:
    """It stands in for SB3's buffer, under the same names. Every tensor is `[step, env, ...]`.

    They are written in place, as CUDA graphs need. What an action is chosen from has one step
    more than the rest: where the games stand at the end.
    """

    def __init__(
        self,
        steps: int,
        observation_space: spaces.Space[Any],
        action_space: spaces.Discrete,
        device: torch.device,
        *,
        gamma: float,
        gae_lambda: float,
        n_envs: int,
    ) -> None:
        self.buffer_size, self.n_envs, self.device = steps, n_envs, device
        self.gamma, self.gae_lambda = gamma, gae_lambda
        self._shapes = observation_space.shape or (), (int(action_space.n),)

    def allocate(self, observed: torch.dtype, seats: int, state_size: int) -> None:
        """Observations keep the dtype that they come in, whatever their space declares."""
        steps, (seen, actions) = self.buffer_size, self._shapes

        def zeros(steps: int, dtype: torch.dtype = torch.float32, *shape: int) -> Tensor:
            return torch.zeros(steps, self.n_envs, *shape, dtype=dtype, device=self.device)

        self.all_observations = zeros(steps + 1, observed, *seen)
        self.all_masks = zeros(steps + 1, torch.int8, *actions)
        self.all_starts, self.seats = zeros(steps + 1, torch.bool), zeros(steps + 1, torch.long)
        self.observations, self.action_masks = self.all_observations[:-1], self.all_masks[:-1]
        self.episode_starts, self.dones = self.all_starts[:-1], self.all_starts[1:]
        self.actions, self.taught = zeros(steps, torch.long), zeros(steps, torch.long) + UNTAUGHT
        self.log_probs, self.values, self.rewards, self.scores = (zeros(steps) for _ in range(4))
        self.advantages, self.returns = zeros(steps), zeros(steps)
        self.truncated = zeros(steps, torch.bool)
        self.cut_off = zeros(steps)  # the value of what a truncated game had still to come
        #: Each seat's memory now, and as the rollout began.
        self.states, self.first_states = zeros(2, torch.float32, seats, state_size)

    def stand(self, step: int, seen: Tensor, masks: Tensor, seats: Tensor, starts: Tensor) -> None:
        """Note what this step's actions will be chosen from."""
        self.all_observations[step], self.all_masks[step] = seen, masks
        self.seats[step], self.all_starts[step] = seats, starts

    def locals_at(self, step: int) -> dict[str, Tensor]:
        """One step, under the names of the variables that SB3 shows a callback."""
        named = {"obs_tensor": self.observations, "action_masks": self.action_masks}
        named |= {"values": self.values, "log_probs": self.log_probs, "actions": self.actions}
        named |= {"new_obs": self.all_observations[1:], "rewards": self.rewards}
        return {name: tensor[step] for name, tensor in (named | {"dones": self.dones}).items()}

    def past(self, step: int) -> Past:
        """What the policy remembers as it acts at this step."""
        return Past(self.states, self.seats[step, None], self.all_starts[step, None])

    def find_advantages(self, last_values: Tensor, value_lambda: float | None) -> None:
        """Generalized advantage estimation. The critic's targets may have a lambda of their own."""
        discounts = self.gamma * ~self.dones
        following = torch.cat([self.values[1:], last_values[None]])
        surprises = self.rewards + discounts * following - self.values

        def summed(decay: float) -> Tensor:
            sums = surprises.clone()
            for step in reversed(range(self.buffer_size - 1)):
                sums[step].addcmul_(discounts[step], sums[step + 1], value=decay)
            return sums

        self.advantages.copy_(summed(self.gae_lambda))
        errors = self.advantages if value_lambda is None else summed(value_lambda)
        torch.add(self.values, errors, out=self.returns)

    def shuffled(self, size: int) -> Iterator[Tensor]:
        """Each minibatch's steps. A column is one step, or with a memory one whole trajectory."""
        steps, envs = self.buffer_size, self.n_envs
        if not self.states.numel():
            yield from torch.randperm(steps * envs, device=self.device)[None].split(size, 1)
            return
        firsts = torch.arange(steps, device=self.device)[:, None] * envs
        for chosen in torch.randperm(envs, device=self.device).split(max(1, size // steps)):
            yield firsts + chosen

    def minibatch(self, steps: Tensor) -> tuple[Minibatch, Past | None]:
        rows = steps.flatten()
        wanted = (getattr(self, name).flatten(0, 1) for name in Minibatch._fields)
        batch = Minibatch._make(tensor.index_select(0, rows) for tensor in wanted)
        if not self.states.numel():
            return batch, None
        seats, starts = self.seats.take(steps), self.all_starts.take(steps)
        return batch, Past(self.first_states[steps[0]], seats, starts)
