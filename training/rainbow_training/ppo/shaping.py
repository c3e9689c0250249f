"""Reward shaping: what the learner is paid besides the game's reward."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from rainbow_envs.seating.policy import POLICY_FAILURES
from rainbow_envs.support.checks import shown, suggestion
from rainbow_envs.support.errors import InputError
from rainbow_training.events import IDLE, PROGRESS, Played, events_of
from rainbow_training.ppo.rollout import Rollout
from rainbow_training.sb3.multi_table_env import parts_of
from rainbow_training.torch_modules.custom import one_line

_IDLE_PATIENCE, _IDLE_GROWTH, _MAX_IDLE_COST = 24, 0.002, 0.06


class _ByName(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise KeyError(f"{name}; {suggestion(name, self)}")


class Steps:
    """What a shaping function is given: the learner's last steps, as tensors `[step, env, ...]`.

    They are copies, so editing them changes nothing.
    """

    #: The game's own reward.
    reward: Tensor
    #: The number of the action that the learner took.
    action: Tensor
    #: Whether the game ended with this step.
    done: Tensor
    #: By name, whether each of the game's events happened.
    events: dict[str, Tensor]
    #: The share of the run's budget that is spent, from 0 to 1.
    progress: float

    def __init__(
        self, rollout: Rollout, played: Played, events: Mapping[str, Tensor], progress: float
    ) -> None:
        self.reward, self.action = rollout.rewards.clone(), rollout.actions.clone()
        self.done, self.progress, self._played = rollout.dones.clone(), progress, played
        self.events = _ByName({name: happened.clone() for name, happened in events.items()})

    @cached_property
    def observation(self) -> dict[str, Any]:
        """The named fields that the action was chosen from, as floats."""
        return _ByName(self._played.encoding.decode(self._played.observations.float()))

    @cached_property
    def next_observation(self) -> dict[str, Any]:
        """Those that the learner was shown next, or the game's last ones."""
        return _ByName(self._played.encoding.decode(self._played.next_observations.float()))


def played_in(rollout: Rollout, env: VecEnv) -> Played | None:
    """`None` under a wrapper, which may have changed what events are read from."""
    for part in parts_of(env)[:1]:
        seen, following = rollout.observations, rollout.next_observations()
        return Played(part.batch.encoding, seen, rollout.actions, following)
    return None


def events_in(played: Played | None, env: VecEnv) -> dict[str, Tensor]:
    """Where each of the game's events happened."""
    if played is None:
        return {}
    return {name: event(played) for name, event in events_of(parts_of(env)[0].batch.spec).items()}


@dataclass
class Shaping:
    idle_cost: float = 0  # of an idle step, before it grows
    truncation_cost: float = 0
    bonuses: Mapping[str, float] = field(default_factory=dict)  # by event
    function: Callable[[Steps], Any] | None = None
    progress: float = 0  # that the function is told
    _streaks: Tensor | float = 0  # each env's idle steps in a row, without progress

    def pay(
        self,
        rollout: Rollout,
        played: Played | None,
        events: Mapping[str, Tensor],
        gamma: float,
        is_new: bool,
    ) -> dict[str, Tensor]:
        """Add to the rollout's rewards. Returns what the function paid, to be logged."""
        for name in {*self.bonuses, *([IDLE] if self.idle_cost else [])} - events.keys():
            raise InputError(
                f"paying for {name!r} needs make_vec_env with no wrapper, and a game with that "
                f"event; this env has {', '.join(events) or 'none'}"
            )
        paid = {}
        if self.function:
            if played is None:
                raise InputError("a shaping function needs make_vec_env with no wrapper")
            steps = Steps(rollout, played, events, self.progress)
            paid["shaping"] = _checked(self.function, steps, rollout.rewards)
            rollout.rewards += paid["shaping"]
        for name, bonus in self.bonuses.items():
            rollout.rewards += bonus * events[name]
        if self.idle_cost:
            self._streaks = 0 if is_new else self._streaks
            rollout.rewards -= self._idle_costs(events[IDLE], events[PROGRESS], rollout.dones)
        rollout.rewards += gamma * rollout.cut_off
        rollout.rewards -= self.truncation_cost * rollout.truncated
        return paid

    def _idle_costs(self, idle: Tensor, progress: Tensor, dones: Tensor) -> Tensor:
        streaks = torch.zeros(idle.shape, device=idle.device)
        for step in range(len(idle)):
            streaks[step] = (self._streaks + 1) * (idle[step] & ~progress[step])
            self._streaks = streaks[step] * ~dones[step]
        costs = self.idle_cost + _IDLE_GROWTH * (streaks - _IDLE_PATIENCE).clamp(min=0)
        return idle * costs.clamp(max=max(_MAX_IDLE_COST, self.idle_cost))


def _checked(function: Callable[[Steps], Any], steps: Steps, like: Tensor) -> Tensor:
    try:
        answer = function(steps)
    except POLICY_FAILURES as error:
        raise InputError(f"the shaping function {one_line(error)}") from error
    wanted = f"the shaping function must return numbers in the shape {tuple(like.shape)}"
    try:
        extra = torch.as_tensor(answer).to(like)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{wanted} of steps.reward, not {shown(answer)}") from None
    if extra.shape != like.shape:
        raise InputError(f"{wanted} of steps.reward, not {tuple(extra.shape)}")
    if not extra.isfinite().all():
        raise InputError("the shaping function returned NaN or infinity; look for a log or a 0 / 0")
    return extra
