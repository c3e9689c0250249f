"""What the learner is paid besides the game's reward."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import FloatSchedule
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from rainbow_envs.support.errors import InputError
from rainbow_training.events import IDLE, events_of
from rainbow_training.joined import parts_of
from rainbow_training.ppo.rollout import Rollout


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
    bonuses: Mapping[str, float | Schedule] = field(default_factory=dict)  # by event
    idle_growth: float = 0  # what each idle step adds to the next one's worth, while they go on
    truncation_cost: float | None = None  # if given, a truncated game is over, and costs this
    _idle_steps: Tensor | float = 0

    def pay(self, rollout: Rollout, events: Mapping[str, Tensor], progress_left: float) -> None:
        for name in self.bonuses.keys() - events.keys():
            raise InputError(
                f"a bonus for {name!r} needs make_vec_env with no wrapper, and a game with that "
                f"event; this env has {', '.join(events) or 'none'}"
            )
        for name, bonus in self.bonuses.items():
            counts = self._grown(events[name], rollout.dones) if name == IDLE else events[name]
            rollout.rewards += FloatSchedule(bonus)(progress_left) * counts
        if self.truncation_cost is None:
            rollout.rewards += rollout.gamma * rollout.cut_off
        else:
            rollout.rewards -= self.truncation_cost * rollout.truncated

    def _grown(self, idle: Tensor, dones: Tensor) -> Tensor:
        before = torch.zeros(idle.shape, device=idle.device)
        for step in range(len(idle)):
            before[step] = self._idle_steps
            self._idle_steps = (before[step] + 1) * (idle[step] & ~dones[step])
        return idle * (1 + self.idle_growth * before)

    def restart(self) -> None:
        self._idle_steps = 0
