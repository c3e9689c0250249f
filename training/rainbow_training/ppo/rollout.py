"""One rollout, in tensors on the learner's device."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from rainbow_training.torch_modules.memory import Past

#: With `skip_forced`, one env in so many still has its forced moves valued, to teach the critic.
_VALUED_ENVS = 7


class Rollout:
    """Every tensor is `[step, env, ...]`, and is written in place, as CUDA graphs need.

    What an action is chosen from has one step more than the rest: where the games stand at the end.
    """

    def __init__(
        self, steps: int, seen: Tensor, num_actions: int, memories: Tensor, state_size: int = 0
    ) -> None:
        """`seen` is any step's observations, whose dtype is kept, whatever their space declares."""
        self.steps, self.num_envs, self.device = steps, len(seen), seen.device

        def zeros(steps: int, dtype: torch.dtype = torch.float32, *shape: int) -> Tensor:
            return torch.zeros(steps, self.num_envs, *shape, dtype=dtype, device=self.device)

        self.all_observations = zeros(steps + 1, seen.dtype, *seen.shape[1:])
        self.all_masks = zeros(steps + 1, torch.int8, num_actions)
        self.all_starts, self.seats = zeros(steps + 1, torch.bool), zeros(steps + 1, torch.long)
        self.states = zeros(steps + 1, torch.int8, state_size)  # for a centralized critic
        self.observations, self.action_masks = self.all_observations[:-1], self.all_masks[:-1]
        self.episode_starts, self.dones = self.all_starts[:-1], self.all_starts[1:]
        self.final_observations = torch.zeros_like(self.observations)  # where `dones`
        self.actions = zeros(steps, torch.long)
        self.taught = zeros(steps, torch.float32, 0)  # a teacher's chance for each action
        #: Forced moves that the network did not see. Their values are those of what follows.
        self.skipped = zeros(steps, torch.bool)
        self.skips = False
        self.log_probs, self.values, self.rewards, self.scores = (zeros(steps) for _ in range(4))
        self.advantages, self.returns = zeros(steps), zeros(steps)
        self.truncated = zeros(steps, torch.bool)
        self.cut_off = zeros(steps)  # the value of what a truncated game had still to come
        #: `[env, seat, unit]`: each seat's memory now, and as the rollout began.
        self.memories, self.first_memories = memories, memories.clone()

    def begin(self, is_taught: bool, skips: bool) -> None:
        self.observations = self.all_observations[:-1]
        self.first_memories.copy_(self.memories)
        self.skips = skips and self.device.type == "cpu" and not self.memories.numel()
        self.skipped.zero_()
        shape = *self.actions.shape, self.all_masks.shape[2] * is_taught
        is_same = self.taught.shape == shape
        self.taught = self.taught.zero_() if is_same else self.taught.new_zeros(shape)

    def stand(self, step: int, seen: Tensor, masks: Tensor, seats: Tensor, starts: Tensor) -> None:
        """Note what this step's actions will be chosen from."""
        self.all_observations[step], self.all_masks[step] = seen, masks
        self.seats[step], self.all_starts[step] = seats, starts

    def play_forced(self, step: int) -> Tensor:
        """Fill in the actions that need no network. Returns the envs that do need it."""
        masks = self.action_masks[step].numpy().view(bool)
        is_forced = masks.sum(1, dtype=np.uint16) == 1
        is_forced[::_VALUED_ENVS] = False
        self.skipped[step] = torch.from_numpy(is_forced)
        self.actions[step] = torch.from_numpy(masks.argmax(1))
        self.log_probs[step] = self.values[step] = 0
        return torch.from_numpy(np.flatnonzero(~is_forced))

    def past(self, step: int, envs: Tensor | slice = slice(None)) -> Past | None:
        """What the policy remembers as it acts at this step."""
        if not self.memories.numel():
            return None
        seats, starts = self.seats[step, None, envs], self.all_starts[step, None, envs]
        return Past(self.memories[envs], seats, starts)

    def next_observations(self) -> Tensor:
        """What each step led to, before any new deal."""
        following = self.all_observations[1:]
        if not self.dones.is_cpu:  # where picking rows would wait for the host
            return self.final_observations.where(self.dones[..., None], following)
        following, ended = following.clone(), self.dones.nonzero(as_tuple=True)
        following[ended] = self.final_observations[ended]
        return following

    def find_advantages(
        self, last_values: Tensor, gamma: float, gae_lambda: float, value_lambda: float | None
    ) -> None:
        """Generalized advantage estimation. The critic's targets may have a lambda of their own."""
        discounts = gamma * ~self.dones
        following = last_values
        for step in reversed(range(self.steps * self.skips)):
            passed_on = self.rewards[step] + discounts[step] * following
            following = self.values[step] = passed_on.where(self.skipped[step], self.values[step])
        following = torch.cat([self.values[1:], last_values[None]])
        surprises = self.rewards + discounts * following - self.values

        def summed(decay: float) -> Tensor:
            sums, shares = surprises.clone(), discounts * torch.where(self.skipped, 1, decay)
            for step in reversed(range(self.steps - 1)):
                sums[step].addcmul_(shares[step], sums[step + 1])
            return sums

        self.advantages.copy_(summed(gae_lambda))
        errors = self.advantages if value_lambda is None else summed(value_lambda)
        torch.add(self.values, errors, out=self.returns)

    def shuffled(self, size: int) -> Iterator[Tensor]:
        """Each minibatch's steps. A column is one step, or with a memory one whole trajectory."""
        steps, envs = self.steps, self.num_envs
        if not self.memories.numel():
            for chosen in torch.randperm(steps * envs, device=self.device).split(size):
                if len(kept := chosen[~self.skipped.take(chosen)] if self.skips else chosen):
                    yield kept[None]
            return
        firsts = torch.arange(steps, device=self.device)[:, None] * envs
        for chosen in torch.randperm(envs, device=self.device).split(max(1, size // steps)):
            yield firsts + chosen

    def past_of(self, steps: Tensor) -> Past | None:
        """What the policy remembered as a minibatch's trajectories began."""
        if not self.memories.numel():
            return None
        seats, starts = self.seats.take(steps), self.all_starts.take(steps)
        return Past(self.first_memories[steps[0]], seats, starts)
