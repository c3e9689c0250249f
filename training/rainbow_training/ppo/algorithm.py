"""`RainbowPPO`: MaskablePPO's algorithm, on tensors from the games to the gradients."""

from functools import partial
from typing import Any, ClassVar

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.maskable.utils import is_masking_supported
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from rainbow_envs.support.checks import flag
from rainbow_envs.support.errors import InputError
from rainbow_training.ppo import masked_softmax, stepping
from rainbow_training.ppo.gpu import DeviceVecEnv, Graphs, half_precision
from rainbow_training.ppo.policy import RainbowPolicy
from rainbow_training.ppo.rollout import UNTAUGHT, Rollout
from rainbow_training.ppo.shaping import Shaping, events_in
from rainbow_training.ppo.tally import Tally
from rainbow_training.ppo.teaching import Teacher
from rainbow_training.sb3.multi_table_env import parts_of
from rainbow_training.sb3.vec_env import Turn
from rainbow_training.torch_modules.global_state import flushing_denormals
from rainbow_training.torch_modules.memory import Past

STATE_SIZE = 64
_ROWS_IN_CACHE = 1024  # that each of a CPU's threads works on at once
_METRICS = (
    *("approx_kl", "clip_fraction", "policy_gradient_loss"),
    *("value_loss", "entropy_loss", "teacher_loss", "loss"),
)


class RainbowPPO(MaskablePPO):
    """MaskablePPO, with a direct path to `make_vec_env`'s games, and a memory if you want one.

    It takes MaskablePPO's arguments, and any masked env with `Discrete` actions whose observations
    are no `Dict`. `architecture` names the network, and `recurrent` gives it a GRU.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": RainbowPolicy}
    policy: RainbowPolicy
    #: How `as_policy` and `export_policy` draw its actions. Training and `predict` ignore both.
    temperature: float = 0
    restless: bool = False
    rollout_buffer: Rollout  # type: ignore[assignment]

    def __init__(
        self,
        policy: Any,
        env: Any,
        *args: Any,
        architecture: str = "mlp",
        recurrent: bool = False,
        _init_setup_model: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(policy, env, *args, **kwargs, _init_setup_model=False)  # type: ignore[misc]
        self.shaping = Shaping()
        self.teacher: Teacher | None = None
        self.teacher_coef = self.floor_coef = 0.0
        self.value_lambda: float | None = None
        state_size = STATE_SIZE if flag(recurrent, "recurrent") else 0
        own: dict[str, Any] = {"architecture": architecture, "state_size": state_size}
        for part in parts_of(self.env and self.env.unwrapped)[:1]:
            own["encoding"] = part.batch.encoding
        if architecture != "mlp" or recurrent:
            self.policy_kwargs = own | self.policy_kwargs
        if self.rollout_buffer_class is not None:
            raise InputError("RainbowPPO has its own buffer; leave out rollout_buffer_class")
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        if self.policy_class is MaskableActorCriticPolicy:
            self.policy_class = RainbowPolicy
        is_flat = not isinstance(self.observation_space, spaces.Dict)
        if not (is_flat and isinstance(self.action_space, spaces.Discrete)):
            raise InputError("RainbowPPO takes Discrete actions, and no Dict; use MaskablePPO")
        if not issubclass(self.policy_class, RainbowPolicy):
            raise InputError('RainbowPPO takes "MlpPolicy", with any policy_kwargs')
        self.rollout_buffer_class = Rollout  # type: ignore[assignment]
        super()._setup_model()
        self.rollout_buffer_class = None  # so that MaskablePPO can load what this saves
        self.tally = Tally()
        self._played_on: VecEnv | None = None

    def _excluded_save_params(self) -> list[str]:
        working = ["teacher", "tally", "_played_on", "_graphs", "_steps", "_coefs", "_metrics"]
        return super()._excluded_save_params() + working

    def _init_callback(self, callback: Any, progress_bar: bool = False) -> BaseCallback:
        ready = super()._init_callback(callback, progress_bar)
        if self.policy.memory is not None:
            stepping.refuse_shared_memory(ready)
        return ready

    @property
    def _is_taught(self) -> bool:
        return self.teacher is not None and self.teacher_coef > 0

    # Playing

    @torch.no_grad()
    @flushing_denormals()
    def collect_rollouts(  # type: ignore[override]
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: Rollout,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Fill the rollout, unless the callback says to stop."""
        rollout = rollout_buffer
        is_new = self._begin_rollout(env, use_masking)
        parts = parts_of(env) if use_masking else []
        stays_on_device = bool(parts) and isinstance(parts[0], DeviceVecEnv)
        is_watched = not isinstance(callback, ConvertCallback) or callback.callback is not None
        callback.on_rollout_start()
        for step in range(n_rollout_steps):
            told = {"self": self, "env": env, "rollout_buffer": rollout, "n_steps": step}
            if stays_on_device:
                self._graphs.run(("play", step), partial(self._play_directly, env, step))
            elif parts and not is_watched:
                self._play_directly(env, step)
            else:
                turn, more = stepping.step_with_infos(env, self._act(step), use_masking)
                told |= more
            self.num_timesteps += env.num_envs
            callback.update_locals(rollout.locals_at(step) | told)
            goes_on = callback.on_step()
            if "infos" in told:  # only now, since a callback may edit the rewards
                self._update_info_buffer(told["infos"], told["dones"])  # type: ignore[arg-type]
                self._keep(turn._replace(reward=torch.as_tensor(told["rewards"])), step)
            if not goes_on:
                self._stop_at(step + 1)
                return False
        self._end_rollout(env, is_new, has_infos="infos" in told)
        callback.on_rollout_end()
        return True

    def _begin_rollout(self, env: VecEnv, use_masking: bool) -> bool:
        """Take up the games where SB3 left them. True if they have all just been dealt."""
        if use_masking and not is_masking_supported(env):
            raise InputError("the env has no action_masks(); add it, or pass use_masking=False")
        self.policy.set_training_mode(False)
        rollout, observations = self.rollout_buffer, torch.as_tensor(self._last_obs)
        if is_new := self._played_on is not env:
            self._allocate(env, observations.dtype)
        standing = observations, *stepping.masks_and_seats(env, use_masking)
        rollout.stand(0, *map(torch.as_tensor, (*standing, self._last_episode_starts)))
        rollout.first_states.copy_(rollout.states)
        rollout.taught.fill_(UNTAUGHT)
        return is_new or bool(rollout.all_starts[0].all())

    def _allocate(self, env: VecEnv, observed: torch.dtype) -> None:
        """Everything that a CUDA graph reads or writes, and that must therefore stay put."""
        self.rollout_buffer.allocate(observed, stepping.seats_per_env(env), self.policy.state_size)
        self._played_on, self._graphs = env, Graphs(self.device)
        self._steps = torch.zeros_like(self.rollout_buffer.actions).flatten()
        self._coefs = torch.zeros(5, device=self.device)
        self._metrics = torch.zeros(len(_METRICS), device=self.device)

    def _play_directly(self, env: VecEnv, step: int) -> None:
        self._keep(stepping.step_directly(env, self._act(step)), step)

    def _act(self, step: int) -> Tensor:
        rollout, past = self.rollout_buffer, self.rollout_buffer.past(step)
        logits, rollout.values[step] = self._outputs(rollout.observations[step], past)
        drawn = masked_softmax.draw(logits, rollout.action_masks[step])
        rollout.actions[step], rollout.log_probs[step] = drawn
        rollout.states.copy_(past.states)
        if self.teacher and self._is_taught:
            self.teacher.advise(rollout, step)
        return rollout.actions[step]

    def _keep(self, turn: Turn, step: int) -> None:
        rollout = self.rollout_buffer
        rollout.stand(step + 1, turn.observation, turn.action_mask, turn.seat, turn.done)
        rollout.rewards[step], rollout.scores[step] = turn.reward, turn.score
        rollout.truncated[step] = turn.truncated
        rollout.cut_off[step].zero_()
        # To pick out the truncated games, a GPU would have to wait for the host.
        rows = turn.truncated.nonzero()[:, 0] if turn.truncated.is_cpu else slice(None)
        if len(finals := turn.final_observation[rows]):
            truncated, seats = turn.truncated[rows], rollout.seats[step, rows]
            past = Past(rollout.states[rows], seats[None], ~truncated[None])
            rollout.cut_off[step, rows] = truncated * self._outputs(finals, past)[1]

    def _stop_at(self, step: int) -> None:
        self._last_obs = self.rollout_buffer.all_observations[step].cpu().numpy().copy()
        self._last_episode_starts = self.rollout_buffer.all_starts[step].cpu().numpy().copy()

    def _end_rollout(self, env: VecEnv, is_new: bool, has_infos: bool) -> None:
        rollout, steps = self.rollout_buffer, self.rollout_buffer.buffer_size
        self._stop_at(steps)
        events = events_in(rollout, env)
        amounts = {"return": rollout.rewards, "length": torch.ones_like(rollout.rewards)}
        if parts_of(env.unwrapped):
            amounts |= {"score": rollout.scores * rollout.dones}
        amounts |= {"truncated": rollout.truncated} | events
        ended = self.tally.add(amounts, rollout.dones, is_new)
        if not has_infos and self.ep_info_buffer is not None:
            games = self.tally.last(min(ended, self._stats_window_size))
            self.ep_info_buffer.extend({"r": g["return"], "l": int(g["length"])} for g in games)
        for name, mean in self.tally.means().items():
            self.logger.record(f"rollout/{name}", mean)
        self.shaping.pay(rollout, events, is_new)
        _, last_values = self._outputs(rollout.all_observations[-1], rollout.past(steps))
        rollout.find_advantages(last_values, self.value_lambda)

    def _outputs(self, observations: Tensor, past: Past | None) -> tuple[Tensor, Tensor]:
        with half_precision(self.device):
            return self.policy.outputs(observations, past)

    # Learning

    @flushing_denormals()
    def train(self) -> None:
        """Some epochs of minibatches over the rollout."""
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        rollout, left = self.rollout_buffer, self._current_progress_remaining
        clip_range = self.clip_range(left)  # type: ignore[operator]
        value_range = self.clip_range_vf(left) if callable(self.clip_range_vf) else 0
        coefs = clip_range, value_range, self.vf_coef, self.ent_coef, self.teacher_coef
        self._coefs.copy_(torch.tensor(coefs))
        choosing = rollout.action_masks, rollout.actions, rollout.taught
        menu = masked_softmax.menu_of(*(tensor.flatten(0, 1) for tensor in choosing))
        metrics: list[Tensor] = []
        has_strayed = False
        for _ in range(self.n_epochs):
            before_epoch = len(metrics)
            for steps in rollout.shuffled(self.batch_size or rollout.actions.numel()):
                held = self._steps[: steps.numel()].view_as(steps).copy_(steps)
                key = "learn", steps.shape, self.max_grad_norm, self.floor_coef, self._is_taught
                self._graphs.run(key, partial(self._find_gradients, held, menu))
                metrics.append(self._metrics.clone())
                if has_strayed := bool(self.target_kl and metrics[-1][0] > 1.5 * self.target_kl):
                    break
                self.policy.optimizer.step()
            self._n_updates += 1
            if has_strayed:
                break

        means = (table := torch.stack(metrics)).mean(0)
        means[0], means[-1] = table[before_epoch:, 0].mean(), table[-1, -1]  # as SB3 has them
        for name, mean in zip(_METRICS, means.tolist(), strict=True):
            if name != "teacher_loss" or self._is_taught:
                self.logger.record(f"train/{name}", mean)
        unexplained = (rollout.returns - rollout.values).var() / rollout.returns.var()
        self.logger.record("train/explained_variance", 1 - unexplained.item())
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/clip_range", clip_range)
        if self.clip_range_vf is not None:
            self.logger.record("train/clip_range_vf", value_range)

    def _find_gradients(self, steps: Tensor, menu: masked_softmax.Menu) -> None:
        """Of one minibatch. A CPU sums them over slices that fit its caches."""
        advantages = self.rollout_buffer.advantages.take(steps)
        if self.normalize_advantage and steps.numel() > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        slices = steps.numel() // (_ROWS_IN_CACHE * torch.get_num_threads()) if steps.is_cpu else 1
        # A graph writes to the same gradients each time.
        self.policy.optimizer.zero_grad(set_to_none=steps.is_cpu)
        self._metrics.zero_()
        for own, gains in zip(*(x.chunk(slices or 1, 1) for x in (steps, advantages)), strict=True):
            metrics = self._losses(own, gains.flatten(), menu) * (own.numel() / steps.numel())
            metrics[-1].backward()
            self._metrics += metrics.detach()
        weights = [each for group in self.policy.optimizer.param_groups for each in group["params"]]
        torch.nn.utils.clip_grad_norm_(weights, self.max_grad_norm, foreach=True)

    def _losses(self, steps: Tensor, advantages: Tensor, menu: masked_softmax.Menu) -> Tensor:
        """Each of `_METRICS`. Only the last, PPO's whole loss, has a gradient."""
        (batch, past), menu = self.rollout_buffer.minibatch(steps), menu.of(steps.flatten())
        clip_range, value_range, vf_coef, ent_coef, teacher_coef = self._coefs
        logits, values = self._outputs(batch.observations, past)
        logs, entropy = masked_softmax.logs_and_entropy(menu.masked(logits))

        log_ratio = logs.gather(1, menu.chosen[:, None])[:, 0] - batch.log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
        policy_loss = -torch.min(advantages * ratio, advantages * clipped).mean()
        if self.clip_range_vf is not None:
            values = batch.values + (values - batch.values).clamp(-value_range, value_range)
        value_loss = torch.nn.functional.mse_loss(values, batch.returns)
        entropy_loss = -entropy.mean()
        loss = policy_loss + vf_coef * value_loss + ent_coef * entropy_loss

        teacher_loss = torch.zeros_like(loss)
        if self._is_taught:
            was_asked = menu.taught != UNTAUGHT
            taught = logs.gather(1, menu.taught.clamp(min=0)[:, None])[:, 0]
            teacher_loss = -(taught * was_asked).sum() / was_asked.sum().clamp(min=1)
            loss = loss + teacher_coef * teacher_loss
        if self.floor_coef:  # unlike entropy, it still lifts an action whose chance has vanished
            legal = menu.masks.float()
            loss = loss - self.floor_coef * ((logs * legal).sum(1) / legal.sum(1)).mean()

        with torch.no_grad():
            moved = (ratio - 1 - log_ratio).mean(), (ratio != clipped).float().mean()
            parts = torch.stack([*moved, policy_loss, value_loss, entropy_loss, teacher_loss])
        return torch.cat([parts, loss[None]])
