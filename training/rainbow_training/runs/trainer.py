"""The training loop: collect, learn, evaluate, save."""

import time
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import MaybeCallback
from threadpoolctl import threadpool_limits

from rainbow_agents.networks.weights import Network
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.support.checks import number
from rainbow_envs.support.errors import InputError, PolicyError
from rainbow_training.errors import DivergedError
from rainbow_training.ppo.teaching import Teacher
from rainbow_training.runs import schedules
from rainbow_training.runs.checkpoint import Checkpoint, RunState, write_checkpoint
from rainbow_training.runs.config import Config
from rainbow_training.runs.folder import SPEED_METRIC, RunFolder, unless_held_open
from rainbow_training.runs.model import arrays_of, blank_snapshots, make_env, make_model, restore
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.setting_values import AUTO
from rainbow_training.runs.tensorboard import logger_from
from rainbow_training.runs.threads import Threads
from rainbow_training.runs.validation import examine
from rainbow_training.sb3.models import network_of
from rainbow_training.sb3.multi_table_env import parts_of
from rainbow_training.sb3.weights import start_from, tensors_of
from rainbow_training.torch_modules.global_state import seed_globals, warn_of_gpu_failure

_LOG_SECONDS = 2.0
_PROBE_ROWS = 256  # of the last rollout, on which an updated network must be finite


class Trainer:
    """It draws on the global generators, so make and run it inside `borrowed_globals`."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        participants: Participants,
        checkpoint: Checkpoint | None,
        callback: MaybeCallback = None,
        cores: int | None = None,  # that `threads = "auto"` may take
        device: str = "cpu",
    ) -> None:
        self.config, self.folder, self._participants = config, folder, participants
        self._given_callback, self._cores, self._device = callback, cores, device
        self.is_called_off = False  # by the callback
        try:
            self._set_up(checkpoint)
        except Exception as error:
            self._leave_the_gpu(error)

    def _set_up(self, checkpoint: Checkpoint | None) -> None:
        config, participants = self.config, self._participants
        self.snapshots, past = blank_snapshots(config, participants)
        self.env = make_env(config, participants.tables, past, self._device)
        self.model = make_model(config, participants, self.env, self._device)
        if participants.start and not checkpoint:
            start_from(self.model.policy, participants.start)
        self.state = RunState(held_out=f"validation {config.seed}", meets_pool=True)
        if config.has_own_network:
            self._network()  # so that one which cannot be stored is refused now
        for snapshot in self.snapshots:
            self._copy_to(snapshot)
        if checkpoint:
            restore(self.folder.checkpoint, checkpoint, self.model, self.snapshots)
            self.state = checkpoint.state
        # A budget that has grown brings these round again.
        self.state.evaluations_due = min(self.state.evaluations_due, self._due(config.evaluations))
        self.state.policies_kept = min(self.state.policies_kept, self._due(config.keep_checkpoints))
        self.best_score = self._saved_score()
        self._unsaved_best: Network | None = None
        self._callback: BaseCallback | None = None  # once training has begun
        # The step count is part of each seed, so a resumed run meets new deals.
        self.env.seed(seed := derive_seed("training", config.seed, self.state.steps))
        if teachers := [each.teacher for each in participants.tables if each.teacher is not None]:
            self.model.teacher = Teacher(parts_of(self.env), teachers, config.teacher_share, seed)
        seed_globals(derive_seed("sampling", config.seed, self.state.steps) % 2**32, self._device)

    @property
    def progress(self) -> float:
        return self.state.progress(self.config)

    def run(self, should_stop: Callable[["Trainer"], bool], is_last: bool = True) -> None:
        """Train until the budget is spent. `should_stop` is asked before every update."""
        try:
            self._run(should_stop, is_last)
        except Exception as error:
            self._leave_the_gpu(error)
            self._run(should_stop, is_last)

    def _leave_the_gpu(self, error: Exception) -> None:
        """With `device = "auto"`, go back to the last checkpoint on the CPU. Otherwise raise."""
        is_explained = isinstance(error, InputError | PolicyError | DivergedError | OSError)
        if is_explained or self._device == "cpu" or self.config.device != AUTO:
            raise error
        warn_of_gpu_failure(error)
        self._device = "cpu"
        self._set_up(self.folder.read_checkpoint(self.config))

    def _run(self, should_stop: Callable[["Trainer"], bool], is_last: bool) -> None:
        for steps, path in self.folder.kept_policies().items():
            if steps > self.state.steps:  # from a stretch that a crash has undone
                path.unlink()
        with closing(logger_from(self.folder.tensorboard, self.state.steps)) as logger:
            self.model.set_logger(logger)
            callback = self._callback = self._callback or self._begin()
            if not self.folder.checkpoint.exists():
                self._save()
            with threadpool_limits(1, "blas"):
                self._train(should_stop)
            if self.best_score == -np.inf:
                self._evaluate()
            self._save()
            if self.progress >= 1 and self.state.policies_kept < self.config.keep_checkpoints:
                kept = f"{self.state.policies_kept} of keep_checkpoints"
                warnings.warn(f"the run had updates for only {kept}; give it longer", stacklevel=1)
            if is_last or self.is_over:
                callback.on_training_end()
            self._log()

    @property
    def is_over(self) -> bool:
        return self.progress >= 1 or self.is_called_off

    def _begin(self) -> BaseCallback:
        """As `learn` begins. It deals, and so compiles, off the clock."""
        left = max(0, (self.config.steps or 0) - self.state.steps)
        total, callback = self.model._setup_learn(left, self._given_callback, False)
        callback.on_training_start({"self": self.model, "total_timesteps": total}, {})
        return callback

    def _train(self, should_stop: Callable[["Trainer"], bool]) -> None:
        config, state, threads = self.config, self.state, Threads(self.config, self._cores)
        began = time.monotonic() - state.seconds
        saved_at = logged_at = state.seconds
        while not self.is_over and not should_stop(self):
            self.model.threads = threads.adjusted()
            torch.set_num_threads(1 if threads.must_round_alike else self.model.threads)
            self._update()
            state.seconds = time.monotonic() - began
            self._refresh_snapshots()
            must_save = state.seconds - saved_at >= config.checkpoint_seconds
            if self._due(config.keep_checkpoints) > state.policies_kept:
                self._network().save(self.folder.kept_policy(state.steps))
                state.policies_kept, must_save = state.policies_kept + 1, True
            if self._due(config.evaluations) > state.evaluations_due:
                state.evaluations_due, must_save = self._due(config.evaluations), True
                self._evaluate()
            if must_save:
                saved_at = state.seconds
                with unless_held_open(self.folder.checkpoint):
                    self._save()
            if state.seconds - logged_at >= _LOG_SECONDS:
                logged_at = state.seconds
                self._log()

    def _due(self, count: int) -> int:
        """How many of so many moments, evenly spread over the budget, have come."""
        return int(min(self.progress, 1) * count)

    def _update(self) -> None:
        model = self.model
        schedules.set_for(model, self.config, self.progress)
        try:
            if not self._collect():
                self.is_called_off, model.num_timesteps = True, self.state.steps
                return
            model.train()
            self._check_finite()
        except DivergedError as error:
            raise DivergedError(
                f"training diverged after {self.state.steps:,} steps: {error}. Nothing since the "
                "last finite checkpoint was saved; start again with a lower learning_rate"
            ) from None
        self.state.steps, self.state.updates = model.num_timesteps, model._n_updates

    def _collect(self) -> bool:
        model = self.model
        assert self._callback is not None
        try:
            return model.collect_rollouts(
                self.env, self._callback, model.rollout_buffer, model.n_steps
            )
        except Exception as error:
            # A user's callback, shaping or policy has failed, and the weights are sound.
            if not isinstance(error, DivergedError):
                with suppress(Exception):
                    self._save()
                    if self.state.steps and self.best_score == -np.inf:
                        self._evaluate()  # which gives the run a policy
                        self._save()
            raise

    @torch.no_grad()
    def _check_finite(self) -> None:
        policy = self.model.policy
        moments = (part for state in policy.optimizer.state.values() for part in state.values())
        tensors = [*policy.parameters(), *(each for each in moments if each.ndim)]
        if not torch.stack([tensor.sum() for tensor in tensors]).isfinite().all():
            raise DivergedError("the weights are not finite")
        rollout, rows = self.model.rollout, slice(_PROBE_ROWS)
        seen, past = rollout.observations[0, rows], rollout.past(0, rows)
        policy.set_training_mode(False)
        if not all(output.isfinite().all() for output in policy.outputs(seen, past)):
            raise DivergedError("the network's outputs are not finite")

    def _refresh_snapshots(self) -> None:
        """The newest snapshot takes the place of the oldest."""
        state = self.state
        if self.snapshots and state.steps // self.config.snapshot_steps > state.snapshots_taken:
            self._copy_to(self.snapshots[state.snapshots_taken % len(self.snapshots)])
            state.snapshots_taken += 1

    def _copy_to(self, snapshot: Network) -> None:
        if self.config.has_own_network:
            snapshot.take_up(self._network().tensors())
        else:
            snapshot.take_up(tensors_of(self.model.policy, with_value=False))

    def _evaluate(self) -> None:
        """The true score on held-out deals. The best policy so far is kept."""
        config, network = self.config, self._network()
        found = examine(network, config, self._participants, self.state)
        score, truncated = found["score"], found["truncated"]
        when = {"steps": self.state.steps, "seconds": round(self.state.seconds, 2)}
        self.state.history.append(when | found)
        self.model.logger.record("evaluation/score", score)
        self.model.logger.record("evaluation/truncated", truncated)
        self._log()
        if score >= self.best_score:
            network.notes |= {"score": score, "truncated": truncated}
            self.best_score, self._unsaved_best = score, network
            with unless_held_open(self.folder.policy):
                self._save_best()

    def _network(self) -> Network:
        config = self.config
        network = network_of(self.model, config.spec, config.options, with_value=True)
        notes = {"steps": self.state.steps, "commands": self.folder.commands()}
        notes |= {"config": config.to_dict()} | (
            {"mixed_options": config.mixed} if config.mixed else {}
        )
        return replace(
            network, temperature=config.temperature, restless=config.restless, notes=notes
        )

    def _saved_score(self) -> float:
        if not self.folder.policy.exists() and not self.state.history:
            return -np.inf
        try:
            notes = Network.load(self.folder.policy).notes
            return number(notes.get("score"), f"the score in {self.folder.policy}", 0, np.inf)
        except InputError as error:
            warnings.warn(f"{error}. The next evaluation saves a new policy", stacklevel=1)
            return -np.inf

    def _save_best(self) -> None:
        if self._unsaved_best:
            self._unsaved_best.save(self.folder.policy)
            self._unsaved_best = None

    def _save(self) -> None:
        arrays = arrays_of(self.model, self.snapshots)
        write_checkpoint(self.folder.checkpoint, arrays, self.state, self.config)
        self.folder.write_history(self.state.history)
        self._save_best()

    def _log(self) -> None:
        record = self.model.logger.record
        record("train/ent_coef", self.model.ent_coef)
        record(SPEED_METRIC, self.state.steps / max(self.state.seconds, 1e-9))
        self.model.logger.dump(self.state.steps)
