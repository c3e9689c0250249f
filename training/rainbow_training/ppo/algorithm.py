"""`RainbowPPO`: MaskablePPO's algorithm, on tensors from the games to the gradients."""

from functools import partial
from typing import Any, ClassVar

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.maskable.utils import is_masking_supported
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from rainbow_envs.support.errors import InputError
from rainbow_training.ppo import env_steps, losses, masked_softmax
from rainbow_training.ppo.arguments import policy_arguments
from rainbow_training.ppo.buffer import RolloutView
from rainbow_training.ppo.gpu import DeviceVecEnv, Graphs, half_precision
from rainbow_training.ppo.masked_softmax import LegalActions
from rainbow_training.ppo.policy import RainbowPolicy
from rainbow_training.ppo.rollout import Rollout
from rainbow_training.ppo.shaping import Shaping, events_in, played_in
from rainbow_training.ppo.teaching import Teacher
from rainbow_training.sb3.episodes import EpisodeSums
from rainbow_training.sb3.multi_table_env import parts_of
from rainbow_training.sb3.vec_env import Turn
from rainbow_training.torch_modules.custom import NetworkFactory
from rainbow_training.torch_modules.global_state import flushing_denormals
from rainbow_training.torch_modules.memory import Past

_ROWS_IN_CACHE = 1024  # that each of a CPU's threads works on at once


class RainbowPPO(MaskablePPO):
    """MaskablePPO, with a direct path to `make_vec_env`'s games.

    It takes MaskablePPO's arguments. `network` is a torch module's class, or like `architecture`
    the name of one of ours. `recurrent` gives it a GRU, and `critic="state"` a centralized critic.
    Given a policy, a buffer or spaces that the direct path lacks, it runs MaskablePPO's own loop.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = MaskablePPO.policy_aliases | {
        "MlpPolicy": RainbowPolicy
    }
    policy: RainbowPolicy
    #: How `as_policy` and `export_policy` draw its actions. Training and `predict` ignore both.
    temperature: float = 0
    restless: bool = False
    #: On a GPU.
    cuda_graphs: bool = True
    bfloat16: bool = True
    keeps_floats = True  # in its rollout, whatever dtype the space declares
    rollout_buffer: RolloutView

    def __init__(
        self,
        policy: Any,
        env: Any,
        *args: Any,
        architecture: str = "mlp",
        recurrent: bool = False,
        network: NetworkFactory | str | None = None,
        critic: str = "observation",
        _init_setup_model: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(policy, env, *args, **kwargs, _init_setup_model=False)  # type: ignore[misc]
        self.shaping = Shaping()
        self.teacher: Teacher | None = None
        self.teacher_coef = self.floor_coef = 0.0
        self.value_lambda: float | None = None
        self.policy_kwargs = policy_arguments(
            self.policy_kwargs, self.env, architecture, network, recurrent, critic
        )
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        is_flat = not isinstance(self.observation_space, spaces.Dict)
        is_ours = issubclass(self.policy_class, RainbowPolicy)
        if self.policy_class is MaskableActorCriticPolicy and is_flat:
            self.policy_class, is_ours = RainbowPolicy, True
        given = self.rollout_buffer_class
        is_direct = (
            (is_ours and is_flat and isinstance(self.action_space, spaces.Discrete))
            and all(
                getattr(self.policy_class, name) is getattr(RainbowPolicy, name)
                for name in ("forward", "evaluate_actions", "predict_values")
            )
            and given in (None, *RolloutView.__bases__)
        )
        if not is_direct and any(map(self.policy_kwargs.get, ("state_size", "critic"))):
            raise InputError(
                'a memory and critic="state" need "MlpPolicy", Discrete actions, observations '
                "that are no Dict, and no rollout_buffer_class"
            )
        self.rollout_buffer_class = RolloutView if is_direct else given
        super()._setup_model()
        self.rollout_buffer_class = given  # so that MaskablePPO can load what this saves
        self.episodes = EpisodeSums([], 0)  # the sums that are logged
        self._played_on: VecEnv | None = None

    def _excluded_save_params(self) -> list[str]:
        working = ["teacher", "episodes", "rollout", "_played_on", "_graphs", "_steps"]
        return [*super()._excluded_save_params(), *working, "_coefs", "_metrics"]

    def _init_callback(self, callback: Any, progress_bar: bool = False) -> BaseCallback:
        ready = super()._init_callback(callback, progress_bar)
        if getattr(self.policy, "state_size", 0):
            env_steps.refuse_shared_memory(ready)
        return ready

    @property
    def _is_taught(self) -> bool:
        return self.teacher is not None and self.teacher_coef > 0

    # Playing

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Fill the rollout, unless the callback says to stop."""
        buffer = rollout_buffer
        if not isinstance(buffer, RolloutView) or n_rollout_steps != buffer.buffer_size:
            return super().collect_rollouts(env, callback, buffer, n_rollout_steps, use_masking)
        if use_masking and not is_masking_supported(env):
            raise InputError("the env has no action_masks(); add it, or pass use_masking=False")
        self.policy.set_training_mode(False)
        buffer.reset()
        callback.on_rollout_start()
        is_new = self._begin_rollout(env, buffer, use_masking)
        is_watched = not isinstance(callback, ConvertCallback) or callback.callback is not None
        has_infos = is_watched or not (use_masking and parts_of(env))
        for step in range(n_rollout_steps):
            if has_infos and not self._play_with_infos(env, step, callback, buffer, use_masking):
                return False
            if not has_infos:
                self.num_timesteps += env.num_envs
                if isinstance(parts_of(env)[0], DeviceVecEnv):
                    self._graphs.run(("play", step), partial(self._play_directly, env, step))
                else:
                    self._play_directly(env, step)
            buffer.pos = step + 1
        buffer.full = True
        self._end_rollout(env, buffer, is_new, has_infos)
        callback.on_rollout_end()
        return True

    def _begin_rollout(self, env: VecEnv, buffer: RolloutView, use_masking: bool) -> bool:
        """Take up the games where SB3 left them. True if they have all just been dealt."""
        observations = torch.as_tensor(self._last_obs, device=self.device)
        if is_new := self._played_on is not env:
            self._allocate(env, observations)
        buffer.reset()
        buffer.rollout = rollout = self.rollout
        standing = *env_steps.masks_and_seats(env, use_masking), self._last_episode_starts
        rollout.begin()
        rollout.stand(0, observations, *map(torch.as_tensor, standing))
        if self.policy.critic is not None:
            rollout.states[0] = env_steps.states_of(env)
        return is_new or bool(rollout.all_starts[0].all())

    def _allocate(self, env: VecEnv, observations: Tensor) -> None:
        """Everything that a CUDA graph reads or writes, and that must therefore stay put."""
        state_size = 0
        if self.policy.critic is not None:
            if not parts_of(env.unwrapped):
                raise InputError('critic="state" needs the games of make_vec_env')
            for part in parts_of(env.unwrapped):
                part.keep_final_states()
                state_size = part.batch.encoding.state.size
        shape = env.num_envs, env_steps.seats_per_env(env), self.policy.state_size
        memories, actions = torch.zeros(shape, device=self.device), spaces.flatdim(env.action_space)
        self.rollout = Rollout(self.n_steps, observations, actions, memories, state_size)
        self._played_on, self._graphs = env, Graphs(self.device, self.cuda_graphs)
        self._steps = torch.zeros_like(self.rollout.actions).flatten()
        self._coefs = torch.zeros(len(losses.Coefficients._fields), device=self.device)
        self._metrics = torch.zeros(len(losses.METRICS), device=self.device)

    def _play_directly(self, env: VecEnv, step: int) -> None:
        self._keep(env, env_steps.step_directly(env, self._act(step)), step)

    def _play_with_infos(
        self, env: VecEnv, step: int, callback: BaseCallback, buffer: RolloutView, use_masking: bool
    ) -> bool:
        """The callback finds MaskablePPO's variables in its `locals`, and may edit them."""
        rollout, actions = self.rollout, self._act(step).cpu().numpy().copy()
        new_obs, rewards, dones, infos = result = env.step(actions)
        self.num_timesteps += env.num_envs
        masks = rollout.action_masks[step].bool().cpu().numpy() if use_masking else None
        callback.update_locals(
            {"self": self, "env": env, "callback": callback, "rollout_buffer": buffer}
            | {"n_rollout_steps": rollout.steps, "use_masking": use_masking, "n_steps": step}
            | {"obs_tensor": rollout.observations[step].clone(), "action_masks": masks}
            | {"values": rollout.values[step, :, None], "log_probs": rollout.log_probs[step]}
            | {"actions": actions, "new_obs": new_obs, "rewards": rewards, "dones": dones}
            | {"infos": infos}
        )
        goes_on = callback.on_step()
        buffer.write_back()
        self._update_info_buffer(infos, dones)
        rollout.actions[step] = torch.as_tensor(actions)
        self._keep(env, env_steps.turn_from_infos(env, result, use_masking, self.device), step)
        self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        return goes_on

    @torch.no_grad()
    @flushing_denormals()
    def _act(self, step: int) -> Tensor:
        rollout, past = self.rollout, self.rollout.past(step)
        logits, rollout.values[step] = self._outputs_at(step, past)
        drawn = masked_softmax.draw(logits, rollout.action_masks[step])
        rollout.actions[step], rollout.log_probs[step] = drawn
        rollout.memories.copy_(past.states)
        if self.teacher and self._is_taught:
            self.teacher.advise(rollout, step)
        return rollout.actions[step]

    @torch.no_grad()
    @flushing_denormals()
    def _keep(self, env: VecEnv, turn: Turn, step: int) -> None:
        rollout, has_critic = self.rollout, self.policy.critic is not None
        rollout.stand(step + 1, turn.observation, turn.action_mask, turn.seat, turn.done)
        rollout.rewards[step], rollout.scores[step] = turn.reward, turn.score
        rollout.truncated[step] = turn.truncated
        rollout.final_observations[step] = turn.final_observation
        if has_critic:
            rollout.states[step + 1] = env_steps.states_of(env)
        rollout.cut_off[step].zero_()
        # To pick out the truncated games, a GPU would have to wait for the host.
        rows = turn.truncated.nonzero()[:, 0] if turn.truncated.is_cpu else slice(None)
        if len(finals := turn.final_observation[rows]):
            truncated, seats = turn.truncated[rows], rollout.seats[step, rows]
            past = Past(rollout.memories[rows], seats[None], ~truncated[None])
            states = env_steps.states_of(env, final=True) if has_critic else rollout.states[step]
            _, values, _ = self._outputs(finals, past, states.to(self.device)[rows], seats)
            rollout.cut_off[step, rows] = truncated * values

    @torch.no_grad()
    @flushing_denormals()
    def _end_rollout(self, env: VecEnv, buffer: RolloutView, is_new: bool, has_infos: bool) -> None:
        rollout, played = self.rollout, played_in(self.rollout, env)
        events = events_in(played, env)
        amounts = {"return": rollout.rewards.clone(), "length": torch.ones_like(rollout.rewards)}
        if parts_of(env.unwrapped):
            amounts |= {"score": rollout.scores * rollout.dones}
        amounts |= {"truncated": rollout.truncated} | events
        amounts |= self.shaping.pay(rollout, played, events, self.gamma, is_new)
        ended = self._log_episodes(amounts, is_new)
        if not has_infos:
            self._last_obs = rollout.all_observations[-1].cpu().numpy().copy()
            self._last_episode_starts = rollout.all_starts[-1].cpu().numpy().copy()
            games = self.episodes.last(min(ended, self._stats_window_size))
            for reward, length in zip(games["return"], games["length"], strict=True):
                self.ep_info_buffer.append({"r": float(reward), "l": int(length)})  # type: ignore[union-attr]
        _, last_values = self._outputs_at(rollout.steps, rollout.past(rollout.steps))
        rollout.find_advantages(last_values, buffer.gamma, buffer.gae_lambda, self.value_lambda)

    def _log_episodes(self, amounts: dict[str, Tensor], is_new: bool) -> int:
        """Returns how many ended."""
        if list(amounts) != self.episodes.names or self.episodes.num_envs != self.rollout.num_envs:
            self.episodes = EpisodeSums(list(amounts), self.rollout.num_envs)
        if is_new:
            self.episodes.restart()
        steps = torch.stack([each.float() for each in amounts.values()], -1).cpu().numpy()
        ended = sum(map(len, map(self.episodes.add, steps, self.rollout.dones.cpu().numpy())))
        for name, mean in self.episodes.means().items():
            self.logger.record(f"rollout/{name}", mean)
        return ended

    def _outputs_at(self, step: int, past: Past) -> tuple[Tensor, Tensor]:
        rollout = self.rollout
        seen, states, seats = rollout.all_observations, rollout.states, rollout.seats
        return self._outputs(seen[step], past, states[step], seats[step])[:2]

    def _outputs(
        self, observations: Tensor, past: Past | None, states: Tensor, seats: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The logits and the values. With a centralized critic, also the network's own values."""
        with half_precision(self.device, self.bfloat16):
            logits, values = self.policy.outputs(observations, past)
            if self.policy.critic is None:
                return logits, values, None
            return logits, values.detach() + self.policy.critic(observations, states, seats), values

    # Learning

    @flushing_denormals()
    def train(self) -> None:
        """Some epochs of minibatches over the rollout."""
        buffer = self.rollout_buffer
        if not isinstance(buffer, RolloutView) or buffer.rollout is None:
            return super().train()
        buffer.write_back()
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        rollout, left = self.rollout, self._current_progress_remaining
        clip_range = self.clip_range(left)  # type: ignore[operator]
        value_range = self.clip_range_vf(left) if callable(self.clip_range_vf) else 0
        coefs = clip_range, value_range, self.vf_coef, self.ent_coef, self.teacher_coef
        self._coefs.copy_(torch.tensor([*coefs, self.floor_coef]))
        choosing = rollout.action_masks, rollout.actions, rollout.taught
        legal = LegalActions.of(*(tensor.flatten(0, 1) for tensor in choosing))
        terms = losses.Terms(self.clip_range_vf is not None, self._is_taught, bool(self.floor_coef))
        metrics: list[Tensor] = []
        has_strayed = False
        for _ in range(self.n_epochs):
            before_epoch = len(metrics)
            for steps in rollout.shuffled(self.batch_size or rollout.actions.numel()):
                held = self._steps[: steps.numel()].view_as(steps).copy_(steps)
                key = steps.shape, self.max_grad_norm, terms, rollout.observations.data_ptr()
                self._graphs.run(key, partial(self._find_gradients, held, legal, terms))
                metrics.append(self._metrics.clone())
                if has_strayed := bool(self.target_kl and metrics[-1][0] > 1.5 * self.target_kl):
                    break
                self.policy.optimizer.step()
            self._n_updates += 1
            if has_strayed:
                break

        means = (table := torch.stack(metrics)).mean(0)
        means[0], means[-1] = table[before_epoch:, 0].mean(), table[-1, -1]  # as SB3 has them
        for name, mean in zip(losses.METRICS, means.tolist(), strict=True):
            if name != "teacher_loss" or self._is_taught:
                self.logger.record(f"train/{name}", mean)
        unexplained = (rollout.returns - rollout.values).var() / rollout.returns.var()
        self.logger.record("train/explained_variance", 1 - unexplained.item())
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/clip_range", clip_range)
        if self.clip_range_vf is not None:
            self.logger.record("train/clip_range_vf", value_range)
        return None

    def _find_gradients(self, steps: Tensor, legal: LegalActions, terms: losses.Terms) -> None:
        """Of one minibatch. A CPU sums them over slices that fit its caches."""
        advantages = self.rollout.advantages.take(steps)
        if self.normalize_advantage and steps.numel() > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        slices = steps.numel() // (_ROWS_IN_CACHE * torch.get_num_threads()) if steps.is_cpu else 1
        # A graph writes to the same gradients each time.
        self.policy.optimizer.zero_grad(set_to_none=steps.is_cpu)
        self._metrics.zero_()
        for own, gains in zip(*(x.chunk(slices or 1, 1) for x in (steps, advantages)), strict=True):
            metrics = self._losses(own, gains.flatten(), legal, terms) * (
                own.numel() / steps.numel()
            )
            metrics[-1].backward()
            self._metrics += metrics.detach()
        weights = [each for group in self.policy.optimizer.param_groups for each in group["params"]]
        for weight in weights:  # a checkpoint holds the optimizer's state for unused ones too
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
        torch.nn.utils.clip_grad_norm_(weights, self.max_grad_norm, foreach=True)

    def _losses(
        self, steps: Tensor, advantages: Tensor, legal: LegalActions, terms: losses.Terms
    ) -> Tensor:
        rollout, rows = self.rollout, steps.flatten()
        wanted = rollout.observations, rollout.states, rollout.seats
        wanted += rollout.log_probs, rollout.values, rollout.returns  # type: ignore[assignment]
        seen, states, seats, *played = (x.flatten(0, 1).index_select(0, rows) for x in wanted)
        outputs = self._outputs(seen, rollout.past_of(steps), states, seats)
        batch = losses.Minibatch(legal.at(rows), advantages, *played)
        return losses.ppo_losses(*outputs, batch, losses.Coefficients(*self._coefs), terms)
