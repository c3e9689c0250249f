"""`RainbowPPO`: MaskablePPO's algorithm, on tensors from the games to the gradients."""

from contextlib import AbstractContextManager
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
from rainbow_training.ppo import env_steps, losses
from rainbow_training.ppo.arguments import policy_arguments
from rainbow_training.ppo.buffer import RolloutView
from rainbow_training.ppo.gpu import DeviceVecEnv, Graphs
from rainbow_training.ppo.learner import Learner, Rules
from rainbow_training.ppo.passes import Passes
from rainbow_training.ppo.player import Player
from rainbow_training.ppo.policy import RainbowPolicy
from rainbow_training.ppo.rollout import Rollout
from rainbow_training.ppo.shaping import Shaping, events_in, played_in
from rainbow_training.ppo.teaching import Teacher
from rainbow_training.sb3.episodes import EpisodeSums
from rainbow_training.sb3.multi_table_env import parts_of
from rainbow_training.torch_modules.custom import NetworkFactory
from rainbow_training.torch_modules.global_state import flushing_denormals

_MOST_LOGGED_ENVS = 4096  # of a GPU, whose steps are copied to the host for that


class RainbowPPO(MaskablePPO):
    """sb3-contrib's `MaskablePPO`, with a faster path for the games of `make_vec_env`.

    With a policy, a buffer or spaces that this path lacks, it runs MaskablePPO's own loop.

    Args:
        policy: `"MlpPolicy"`, or any policy that MaskablePPO takes.
        env: Any environment with action masks. Every network but `"mlp"` needs `make_vec_env`.
        *args: MaskablePPO's other arguments, in its order.
        architecture: The name of one of our networks. `network` takes these names too.
        recurrent: Whether to add a GRU, of `policy_kwargs["state_size"]` units or else 64.
        network: The class of your own torch module, or the name of one of our networks.
        critic: What the value function sees: the `"observation"`, or also the whole `"state"`,
            which makes it a centralized critic.
        **kwargs: MaskablePPO's other arguments, such as `n_steps` and `learning_rate`.

    Attributes:
        policy: The torch module with the actor and the critic.
        policy_aliases: SB3's table of policies by name, in which `"MlpPolicy"` is ours.
        rollout_buffer: A `MaskableRolloutBuffer` over the rollout, which a callback may edit.
        temperature: The softmax temperature at which `as_policy` and `export_policy` sample. At 0
            they take the most probable action. Training and `predict` ignore it.
        restless: Whether that temperature rises while no card is drawn, in Celestial Rainbows.
        cuda_graphs: On a GPU, whether each piece of work is replayed as a CUDA graph.
        bfloat16: On a GPU that supports it, whether the network runs in bfloat16.
        cpu_bfloat16: The same on a CPU, which is quicker only if it has instructions for bfloat16.
        skip_forced: Whether most steps with one legal action skip the network. It does nothing on a
            GPU or with a recurrent network.
        threads: How many threads share the passes through the network. `None` is as many as torch
            has.
        keeps_floats: Says that the rollout stores floats, whatever dtype the space declares.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = MaskablePPO.policy_aliases | {
        "MlpPolicy": RainbowPolicy
    }
    policy: RainbowPolicy
    temperature: float = 0
    restless: bool = False
    cuda_graphs: bool = True
    bfloat16: bool = True
    cpu_bfloat16: bool = False
    skip_forced: bool = False
    threads: int | None = None
    keeps_floats = True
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
                'recurrent and critic="state" need "MlpPolicy", Discrete actions, observations '
                "that are no Dict, and no rollout_buffer_class"
            )
        self.rollout_buffer_class = RolloutView if is_direct else given
        super()._setup_model()
        self.rollout_buffer_class = given  # so that MaskablePPO can load what this saves
        self.episodes = EpisodeSums([], 0)  # the sums that are logged
        self._played_on: VecEnv | None = None

    def _excluded_save_params(self) -> list[str]:
        working = ["teacher", "episodes", "rollout", "threads", "_played_on", "_graphs"]
        return [*super()._excluded_save_params(), *working, "_passes", "_player", "_learner"]

    def _init_callback(self, callback: Any, progress_bar: bool = False) -> BaseCallback:
        ready = super()._init_callback(callback, progress_bar)
        if getattr(self.policy, "state_size", 0):
            env_steps.refuse_shared_memory(ready)
        return ready

    @property
    def _is_taught(self) -> bool:
        return self.teacher is not None and self.teacher_coef > 0

    def _sharing(self, rows: int) -> AbstractContextManager[None]:
        bfloat16 = {"cuda": self.bfloat16, "cpu": self.cpu_bfloat16}.get(self.device.type, False)
        return self._passes.sharing(rows, self.threads, bfloat16)

    # Playing

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Fill the rollout, and return whether training should go on. `learn` calls this.

        Args:
            env: The environment to step.
            callback: It is called after each step, and may stop the training.
            rollout_buffer: The buffer to fill.
            n_rollout_steps: The number of steps that each game takes.
            use_masking: Whether to apply the env's action masks.
        """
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
        with self._sharing(env.num_envs):
            self._player.note_new_weights()
            for step in range(n_rollout_steps):
                if has_infos:
                    if not self._play_with_infos(env, step, callback, buffer, use_masking):
                        return False
                else:
                    self.num_timesteps += env.num_envs
                    play = partial(self._play_directly, env, step)
                    if isinstance(parts_of(env)[0], DeviceVecEnv):
                        self._graphs.run(("play", step), play)
                    else:
                        play()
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
        rollout.begin(self._is_taught, self.skip_forced)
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
        self._passes = Passes(self.policy, self.device)
        self._player = Player(self.rollout, self._passes)
        self._learner = Learner(self.rollout, self._passes, self._graphs)

    def _play_directly(self, env: VecEnv, step: int) -> None:
        self._player.keep(env, env_steps.step_directly(env, self._act(step)), step)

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
        self._player.note_new_weights()
        self._update_info_buffer(infos, dones)
        rollout.actions[step] = torch.as_tensor(actions)
        turn = env_steps.turn_from_infos(env, result, use_masking, self.device)
        self._player.keep(env, turn, step)
        self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        return goes_on

    def _act(self, step: int) -> Tensor:
        self._player.act(step)
        if self.teacher and self._is_taught:
            self.teacher.advise(self.rollout, step)
        return self.rollout.actions[step]

    @torch.no_grad()
    @flushing_denormals()
    def _end_rollout(self, env: VecEnv, buffer: RolloutView, is_new: bool, has_infos: bool) -> None:
        rollout, played = self.rollout, played_in(self.rollout, env)
        events, last_values = events_in(played, env), self._player.finish()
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
        rollout.find_advantages(last_values, buffer.gamma, buffer.gae_lambda, self.value_lambda)

    def _log_episodes(self, amounts: dict[str, Tensor], is_new: bool) -> int:
        """Returns how many ended."""
        stride = 1 if self.device.type == "cpu" else (self.n_envs // _MOST_LOGGED_ENVS) | 1
        steps = torch.stack([each[:, ::stride].float() for each in amounts.values()], -1)
        if list(amounts) != self.episodes.names or self.episodes.num_envs != steps.shape[1]:
            self.episodes = EpisodeSums(list(amounts), steps.shape[1])
        if is_new:
            self.episodes.restart()
        dones = self.rollout.dones[:, ::stride].cpu().numpy()
        ended = sum(map(len, map(self.episodes.add, steps.cpu().numpy(), dones)))
        for name, mean in self.episodes.means().items():
            self.logger.record(f"rollout/{name}", mean)
        return ended

    # Learning

    @flushing_denormals()
    def train(self) -> None:
        """Update the network with `n_epochs` passes over the rollout. `learn` calls this."""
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
        rules = Rules(
            self.normalize_advantage, bool(self.clip_range_vf), self.max_grad_norm, self.target_kl
        )
        size, has_strayed = self.batch_size or rollout.actions.numel(), False
        metrics: list[Tensor] = []
        driving = self._learner.driving(self.policy.optimizer, [*coefs, self.floor_coef], rules)
        with driving, self._sharing(min(size, rollout.actions.numel())):
            for _ in range(self.n_epochs):
                before_epoch = len(metrics)
                for steps in rollout.shuffled(size):
                    found, has_strayed = self._learner.learn(steps)
                    metrics.append(found)
                    if has_strayed:
                        break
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
