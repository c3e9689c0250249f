"""The training loop: collect, learn, evaluate, save."""

import time
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.type_aliases import MaybeCallback
from threadpoolctl import threadpool_limits

from rainbow_agents.networks.weights import Network
from rainbow_agents.policies.network import NetworkPolicy
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.jit.threads import available_cores
from rainbow_envs.support.checks import number
from rainbow_envs.support.errors import InputError
from rainbow_training.errors import DivergedError
from rainbow_training.ppo.teaching import Teacher
from rainbow_training.runs import schedules
from rainbow_training.runs.checkpoint import Checkpoint, RunState, write_checkpoint
from rainbow_training.runs.config import Config
from rainbow_training.runs.folder import SPEED_METRIC, RunFolder, unless_held_open
from rainbow_training.runs.model import arrays_of, make_env, make_model, restore
from rainbow_training.runs.participants import Company
from rainbow_training.runs.validation import examine
from rainbow_training.sb3.models import network_of
from rainbow_training.sb3.multi_table_env import parts_of
from rainbow_training.sb3.weights import start_from, tensors_of
from rainbow_training.torch_modules.global_state import seed_globals
from rainbow_training.torch_modules.memory import Past

_LOG_SECONDS = 2.0
_PROBE_ROWS = 256  # of the last rollout, on which an updated network must be finite


class Trainer:
    """It draws on the global generators, so make and run it inside `borrowed_globals`."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        company: Company,
        checkpoint: Checkpoint | None,
        callback: MaybeCallback = None,
        cores: int | None = None,  # that `threads = "auto"` stands for
    ) -> None:
        self.config, self.folder, self._company = config, folder, company
        self._threads = config.threads if isinstance(config.threads, int) else cores
        blank = Network([], "policy", config.spec.id, config.options.to_dict(), [])
        blank.architecture, blank.activation = config.architecture, config.activation
        self.snapshots = [replace(blank) for _ in range(config.snapshots)]
        past = [NetworkPolicy(network, temperature=1) for network in self.snapshots]
        for policy in past:  # the model that gives them their weights needs the env first
            policy.memory_size = config.state_size * config.recurrent
        self.env = make_env(config, company.tables, past, config.device)
        self.model = make_model(config, self.env)
        if company.start and not checkpoint:
            start_from(self.model.policy, company.start)
        for snapshot in self.snapshots:
            self._copy_to(snapshot)

        self.state = RunState(held_out=f"validation {config.seed}", meets_pool=True)
        if checkpoint:
            restore(folder.checkpoint, checkpoint, self.model, self.snapshots)
            self.state = checkpoint.state
        # A budget that has grown brings evaluations round again.
        self.state.evaluations_due = min(self.state.evaluations_due, self._evaluations_due())
        self.best_score = self._saved_score()
        self._unsaved_best: Network | None = None
        self._given_callback = callback
        self._callback: BaseCallback | None = None  # once training has begun
        self.is_called_off = False  # by the callback
        # The step count is part of each seed, so a resumed run meets new deals.
        self.env.seed(seed := derive_seed("training", config.seed, self.state.steps))
        if teachers := [table.teacher for table in company.tables if table.teacher is not None]:
            self.model.teacher = Teacher(parts_of(self.env), teachers, config.teacher_share, seed)
        seed_globals(derive_seed("sampling", config.seed, self.state.steps) % 2**32, config.device)

    @property
    def progress(self) -> float:
        return self.state.progress(self.config)

    def run(self, should_stop: Callable[["Trainer"], bool], is_last: bool = True) -> None:
        """Train until the budget is spent. `should_stop` is asked before every update."""
        logs = str(self.folder.tensorboard)
        with closing(Logger(logs, [TensorBoardOutputFormat(logs)])) as logger:
            self.model.set_logger(logger)
            callback = self._callback = self._callback or self._begin()
            if not self.folder.checkpoint.exists():
                self._save()
            with threadpool_limits(1, "blas"):
                torch.set_num_threads(self._threads or available_cores())
                self._train(should_stop)
            if self.best_score == -np.inf:
                self._evaluate()
            self._save()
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
        state = self.state
        began = time.monotonic() - state.seconds
        saved_at = logged_at = state.seconds
        while not self.is_over and not should_stop(self):
            self._update()
            state.seconds = time.monotonic() - began
            self._refresh_snapshots()
            if self._evaluations_due() > state.evaluations_due:
                state.evaluations_due = self._evaluations_due()
                self._evaluate()
            if state.seconds - saved_at >= self.config.checkpoint_seconds:
                saved_at = state.seconds
                with unless_held_open(self.folder.checkpoint):
                    self._save()
            if state.seconds - logged_at >= _LOG_SECONDS:
                logged_at = state.seconds
                self._log()

    def _evaluations_due(self) -> int:
        return int(min(self.progress, 1) * self.config.evaluations)

    def _update(self) -> None:
        model = self.model
        assert self._callback is not None
        schedules.set_for(model, self.config, self.progress)
        try:
            if not model.collect_rollouts(
                self.env, self._callback, model.rollout_buffer, model.n_steps
            ):
                self.is_called_off, model.num_timesteps = True, self.state.steps
                return
            model.train()
            self._check_finite()
        except DivergedError as error:
            raise DivergedError(
                f"training diverged after {self.state.steps:,} steps: {error}. Nothing since the "
                "last finite checkpoint was saved; start again with a lower learning_rate"
            ) from None
        for part in parts_of(self.env):
            part.episodes.ended.clear()  # or they would grow with the run
        self.state.steps, self.state.updates = model.num_timesteps, model._n_updates

    @torch.no_grad()
    def _check_finite(self) -> None:
        policy = self.model.policy
        moments = (part for state in policy.optimizer.state.values() for part in state.values())
        if not all(tensor.isfinite().all() for tensor in (*policy.parameters(), *moments)):
            raise DivergedError("the weights are not finite")
        rollout = self.model.rollout_buffer
        seen, past = rollout.observations[0, :_PROBE_ROWS], rollout.past(0)
        past = Past(
            past.states[:_PROBE_ROWS], *(x[:, :_PROBE_ROWS] for x in (past.seats, past.starts))
        )
        if not all(output.isfinite().all() for output in policy.outputs(seen, past)):
            raise DivergedError("the network's outputs are not finite")

    def _refresh_snapshots(self) -> None:
        """The newest snapshot takes the place of the oldest."""
        state = self.state
        if self.snapshots and state.steps // self.config.snapshot_steps > state.snapshots_taken:
            self._copy_to(self.snapshots[state.snapshots_taken % len(self.snapshots)])
            state.snapshots_taken += 1

    def _copy_to(self, snapshot: Network) -> None:
        snapshot.take_up(tensors_of(self.model.policy, with_value=False))

    def _evaluate(self) -> None:
        """The true score on held-out deals. The best policy so far is kept."""
        config, network = self.config, self._network()
        found = examine(network, config, self._company, self.state)
        score, truncated = found["score"], found["truncated"]
        when = {"steps": self.state.steps, "seconds": round(self.state.seconds, 2)}
        self.state.history.append(when | found)
        self.model.logger.record("evaluation/score", score)
        self.model.logger.record("evaluation/truncated", truncated)
        self._log()
        if score >= self.best_score:
            network.notes = {"steps": self.state.steps, "score": score, "truncated": truncated}
            network.notes |= {"commands": self.folder.commands(), "config": config.to_dict()}
            network.notes |= {"mixed_options": config.mixed} if config.mixed else {}
            self.best_score, self._unsaved_best = score, network
            with unless_held_open(self.folder.policy):
                self._save_best()

    def _network(self) -> Network:
        network = network_of(self.model, self.config.spec, self.config.options, with_value=True)
        return replace(network, temperature=self.config.temperature, restless=self.config.restless)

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
