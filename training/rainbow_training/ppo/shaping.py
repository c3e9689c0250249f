"""What the learner is paid besides the game's reward."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from rainbow_envs.support.errors import InputError
from rainbow_training.events import IDLE, PROGRESS, events_of
from rainbow_training.ppo.rollout import Rollout
from rainbow_training.sb3.multi_table_env import parts_of

_IDLE_PATIENCE, _IDLE_GROWTH, _MAX_IDLE_COST = 24, 0.002, 0.06


def events_in(rollout: Rollout, env: VecEnv) -> dict[str, Tensor]:
    """Where each of the game's events happened. A wrapper may have changed what they read."""
    seen, actions = rollout.observations, rollout.actions
    return {
        name: event(part.batch.encoding, seen, actions)
        for part in parts_of(env)[:1]
        for name, event in events_of(part.batch.spec).items()
    }


@dataclass
class Shaping:
    idle_cost: float = 0  # of an idle step, before it grows
    truncation_cost: float = 0
    bonuses: Mapping[str, float] = field(default_factory=dict)  # by event
    _streaks: Tensor | float = 0  # each env's idle steps in a row, without progress

    def pay(self, rollout: Rollout, events: Mapping[str, Tensor], is_new: bool) -> None:
        for name in {*self.bonuses, *([IDLE] if self.idle_cost else [])} - events.keys():
            raise InputError(
                f"paying for {name!r} needs make_vec_env with no wrapper, and a game with that "
                f"event; this env has {', '.join(events) or 'none'}"
            )
        for name, bonus in self.bonuses.items():
            rollout.rewards += bonus * events[name]
        if self.idle_cost:
            self._streaks = 0 if is_new else self._streaks
            rollout.rewards -= self._idle_costs(events[IDLE], events[PROGRESS], rollout.dones)
        rollout.rewards += rollout.gamma * rollout.cut_off
        rollout.rewards -= self.truncation_cost * rollout.truncated

    def _idle_costs(self, idle: Tensor, progress: Tensor, dones: Tensor) -> Tensor:
        streaks = torch.zeros(idle.shape, device=idle.device)
        for step in range(len(idle)):
            streaks[step] = (self._streaks + 1) * (idle[step] & ~progress[step])
            self._streaks = streaks[step] * ~dones[step]
        costs = self.idle_cost + _IDLE_GROWTH * (streaks - _IDLE_PATIENCE).clamp(min=0)
        return idle * costs.clamp(max=max(_MAX_IDLE_COST, self.idle_cost))
