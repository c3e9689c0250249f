"""One rollout, in tensors on the learner's device."""

from collections.abc import Iterator

import torch
from torch import Tensor

from rainbow_training.torch_modules.memory import Past

UNTAUGHT = -1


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
        self.actions, self.taught = zeros(steps, torch.long), zeros(steps, torch.long) + UNTAUGHT
        self.log_probs, self.values, self.rewards, self.scores = (zeros(steps) for _ in range(4))
        self.advantages, self.returns = zeros(steps), zeros(steps)
        self.truncated = zeros(steps, torch.bool)
        self.cut_off = zeros(steps)  # the value of what a truncated game had still to come
        #: `[env, seat, unit]`: each seat's memory now, and as the rollout began.
        self.memories, self.first_memories = memories, memories.clone()

    def begin(self) -> None:
        self.observations = self.all_observations[:-1]
        self.first_memories.copy_(self.memories)
        self.taught.fill_(UNTAUGHT)

    def stand(self, step: int, seen: Tensor, masks: Tensor, seats: Tensor, starts: Tensor) -> None:
        """Note what this step's actions will be chosen from."""
        self.all_observations[step], self.all_masks[step] = seen, masks
        self.seats[step], self.all_starts[step] = seats, starts

    def past(self, step: int) -> Past:
        """What the policy remembers as it acts at this step."""
        return Past(self.memories, self.seats[step, None], self.all_starts[step, None])

    def next_observations(self) -> Tensor:
        """What each step led to, before any new deal."""
        following = self.all_observations[1:].clone()
        following[self.dones] = self.final_observations[self.dones]
        return following

    def find_advantages(
        self, last_values: Tensor, gamma: float, gae_lambda: float, value_lambda: float | None
    ) -> None:
        """Generalized advantage estimation. The critic's targets may have a lambda of their own."""
        discounts = gamma * ~self.dones
        following = torch.cat([self.values[1:], last_values[None]])
        surprises = self.rewards + discounts * following - self.values

        def summed(decay: float) -> Tensor:
            sums = surprises.clone()
            for step in reversed(range(self.steps - 1)):
                sums[step].addcmul_(discounts[step], sums[step + 1], value=decay)
            return sums

        self.advantages.copy_(summed(gae_lambda))
        errors = self.advantages if value_lambda is None else summed(value_lambda)
        torch.add(self.values, errors, out=self.returns)

    def shuffled(self, size: int) -> Iterator[Tensor]:
        """Each minibatch's steps. A column is one step, or with a memory one whole trajectory."""
        steps, envs = self.steps, self.num_envs
        if not self.memories.numel():
            yield from torch.randperm(steps * envs, device=self.device)[None].split(size, 1)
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
