"""The policy's part in filling a rollout: its actions, and the values of what they lead to."""

from functools import partial

import torch
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from rainbow_agents.networks.sparse import SparseForward
from rainbow_training.ppo import env_steps, masked_softmax
from rainbow_training.ppo.passes import Passes
from rainbow_training.ppo.rollout import Rollout
from rainbow_training.sb3.vec_env import Turn
from rainbow_training.torch_modules.memory import Past


class Player:
    def __init__(self, rollout: Rollout, passes: Passes) -> None:
        self._rollout, self._passes = rollout, passes
        self._envs = torch.arange(rollout.num_envs, device=rollout.device)
        self._sparse: SparseForward | None = None
        self._has_critic = bool(rollout.states.numel())
        # The rollout does not keep the memories and states that a game ended with.
        self._values_ends_at_once = self._has_critic or bool(rollout.memories.numel())

    def note_new_weights(self) -> None:
        is_raw = self._rollout.observations.dtype == torch.int8
        self._sparse = self._passes.sparse_copy() if is_raw else None

    @torch.no_grad()
    def act(self, step: int) -> None:
        rollout = self._rollout
        envs = rollout.play_forced(step) if rollout.skips else self._envs
        marks = torch.rand(rollout.num_envs, device=rollout.device)
        self._passes.map(partial(self._act, step, marks), self._slices(envs))

    def _act(self, step: int, marks: Tensor, envs: Tensor) -> None:
        rollout, past = self._rollout, self._rollout.past(step, envs)
        masks = rollout.action_masks[step].index_select(0, envs)
        logits, rollout.values[step, envs] = self._outputs(step, envs, masks, past)
        drawn = masked_softmax.draw(logits, masks, marks[envs])
        rollout.actions[step, envs], rollout.log_probs[step, envs] = drawn
        if past:
            rollout.memories[envs] = past.states

    @torch.no_grad()
    def keep(self, env: VecEnv, turn: Turn, step: int) -> None:
        """Note what the step's actions led to."""
        rollout = self._rollout
        rollout.stand(step + 1, turn.observation, turn.action_mask, turn.seat, turn.done)
        rollout.rewards[step], rollout.scores[step] = turn.reward, turn.score
        rollout.truncated[step] = turn.truncated
        rollout.final_observations[step] = turn.final_observation
        rollout.cut_off[step].zero_()
        if self._has_critic:
            rollout.states[step + 1] = env_steps.states_of(env)
        if self._values_ends_at_once:
            self._value_truncated(env, step)

    def _value_truncated(self, env: VecEnv, step: int) -> None:
        rollout, truncated = self._rollout, self._rollout.truncated[step]
        # To pick out the truncated games, a GPU would have to wait for the host.
        if len(envs := truncated.nonzero()[:, 0] if truncated.is_cpu else self._envs):
            seats, finals = rollout.seats[step, envs], rollout.final_observations[step, envs]
            past = Past(rollout.memories[envs], seats[None], ~truncated[None, envs])
            states = env_steps.states_of(env, True) if self._has_critic else rollout.states[step]
            _, values, _ = self._passes.outputs(finals, past, states.to(finals.device)[envs], seats)
            rollout.cut_off[step, envs] = truncated[envs] * values

    @torch.no_grad()
    def finish(self) -> Tensor:
        """Value the truncated games. Returns the values of the games that go on."""
        rollout, last = self._rollout, self._rollout.steps
        if not self._values_ends_at_once:
            cut = rollout.truncated.nonzero(as_tuple=True)
            if len(finals := rollout.final_observations[cut]):
                outputs = self._passes.outputs(
                    finals, None, rollout.states[cut], rollout.seats[cut]
                )
                rollout.cut_off[cut] = outputs[1]

        def values(envs: Tensor) -> Tensor:
            masks = rollout.all_masks[last].index_select(0, envs)
            return self._outputs(last, envs, masks, rollout.past(last, envs))[1]

        return torch.cat(self._passes.map(values, self._slices(self._envs)))

    def _slices(self, envs: Tensor) -> tuple[Tensor, ...]:
        return envs.chunk(self._passes.count_slices(self._rollout.num_envs))

    def _outputs(
        self, step: int, envs: Tensor, masks: Tensor, past: Past | None
    ) -> tuple[Tensor, Tensor]:
        rollout = self._rollout
        seen = rollout.all_observations[step].index_select(0, envs)
        if self._sparse:
            logits, values = self._sparse(seen.numpy(), masks.numpy(), lambda features: features)
            return torch.from_numpy(logits), torch.from_numpy(values)
        states, seats = rollout.states[step, envs], rollout.seats[step, envs]
        return self._passes.outputs(seen, past, states, seats)[:2]
