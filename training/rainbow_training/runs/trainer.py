"""The training loop: collect, learn, evaluate, save."""

import time
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.utils import ConstantSchedule
from threadpoolctl import threadpool_limits

from rainbow_agents.evaluation.comparing import matches_of, results_of
from rainbow_agents.evaluation.matches import Player
from rainbow_agents.evaluation.running import LocalRunner
from rainbow_agents.networks.policy import NetworkPolicy
from rainbow_agents.networks.weights import Network
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.support.checks import number
from rainbow_envs.support.errors import InputError
from rainbow_training.command_line import command_line
from rainbow_training.errors import DivergedError
from rainbow_training.models import network_of
from rainbow_training.runs.checkpoint import Checkpoint, RunState, write_checkpoint
from rainbow_training.runs.company import Company
from rainbow_training.runs.config import Config
from rainbow_training.runs.folder import SPEED_METRIC, RunFolder, unless_held_open
from rainbow_training.runs.model import arrays_of, make_env, make_model, restore
from rainbow_training.torch_state import seed_globals

_LOG_SECONDS = 2.0
_PROBE_ROWS = 256  # of the last rollout, on which an updated network must be finite


class Trainer:
    """It draws on the global generators, so make and run it inside `borrowed_globals`."""

    def __init__(
        self, config: Config, folder: RunFolder, company: Company, checkpoint: Checkpoint | None
    ) -> None:
        self.config, self.folder, self._examiner = config, folder, company.examiner
        blank = Network([], "policy", config.spec.id, {}, [])
        self.snapshots = [replace(blank) for _ in range(config.snapshots)]
        past = [NetworkPolicy(network, temperature=1) for network in self.snapshots]
        self.env = make_env(config, [*company.others, *past])
        self.model = make_model(config, self.env)
        for snapshot in self.snapshots:
            snapshot.layers = self._network().layers

        # SB3 would make a callback for each update, in a reference cycle with that update's arrays.
        self._callback = ConvertCallback(None)
        self.state = RunState(held_out=f"validation {config.seed}")
        if checkpoint:
            restore(folder.checkpoint, checkpoint, self.model, self.snapshots)
            self.state = checkpoint.state
        # A budget that has grown brings evaluations round again.
        self.state.evaluations_due = min(self.state.evaluations_due, self._evaluations_due())
        self.best_score = self._saved_score()
        self._unsaved_best: Network | None = None
        # The step count is part of each seed, so a resumed run meets new deals.
        self.env.seed(derive_seed("training", config.seed, self.state.steps))
        seed_globals(derive_seed("sampling", config.seed, self.state.steps) % 2**32, config.device)

    @property
    def progress(self) -> float:
        return self.state.progress(self.config)

    @property
    def recent_score(self) -> float:
        return float(np.mean(self.env.recent_scores)) if self.env.recent_scores else np.nan

    @property
    def recent_truncated(self) -> float:
        return float(np.mean(self.env.episodes.recent_truncations or [0]))

    def run(self, should_stop: Callable[["Trainer"], bool]) -> None:
        """Train until the budget is spent. `should_stop` is asked before every update."""
        logs = str(self.folder.tensorboard)
        with closing(Logger(logs, [TensorBoardOutputFormat(logs)])) as logger:
            self.model.set_logger(logger)
            self.model.learn(0, reset_num_timesteps=False)  # deals, and so compiles, off the clock
            if not self.folder.checkpoint.exists():
                self._save()
            with threadpool_limits(1, "blas"):
                torch.set_num_threads(self.config.threads)
                self._train(should_stop)
            if self.best_score == -np.inf:
                self._evaluate()
            self._save()
            self._log()

    def _train(self, should_stop: Callable[["Trainer"], bool]) -> None:
        state = self.state
        began = time.monotonic() - state.seconds
        saved_at = logged_at = state.seconds
        while self.progress < 1 and not should_stop(self):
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
        config, model, left = self.config, self.model, 1 - self.progress
        rate = left * config.learning_rate + (1 - left) * config.final_learning_rate
        model.lr_schedule = ConstantSchedule(rate)
        model.ent_coef = left * config.ent_coef + (1 - left) * config.final_ent_coef
        try:
            model.learn(1, self._callback, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
            self._check_finite()
        except DivergedError as error:
            raise DivergedError(
                f"training diverged after {self.state.steps:,} steps: {error}. Nothing since the "
                "last finite checkpoint was saved; start again with a lower learning_rate"
            ) from None
        self.env.episodes.ended.clear()  # or they would grow with the run
        self.state.steps, self.state.updates = model.num_timesteps, model._n_updates

    @torch.no_grad()
    def _check_finite(self) -> None:
        policy = self.model.policy
        moments = (part for state in policy.optimizer.state.values() for part in state.values())
        if not all(tensor.isfinite().all() for tensor in (*policy.parameters(), *moments)):
            raise DivergedError("the weights are not finite")
        seen, _ = policy.obs_to_tensor(self.model.rollout_buffer.observations[:_PROBE_ROWS])
        actions = torch.zeros(len(seen), dtype=torch.long, device=policy.device)
        outputs = policy.evaluate_actions(seen, actions)  # type: ignore[arg-type]
        if not all(output is None or output.isfinite().all() for output in outputs):
            raise DivergedError("the network's outputs are not finite")

    def _refresh_snapshots(self) -> None:
        """The newest snapshot takes the place of the oldest."""
        state = self.state
        if self.snapshots and state.steps // self.config.snapshot_steps > state.snapshots_taken:
            oldest = self.snapshots[state.snapshots_taken % len(self.snapshots)]
            oldest.layers = self._network().layers
            state.snapshots_taken += 1

    def _evaluate(self) -> None:
        """The true score on held-out deals. The best policy so far is kept."""
        config, network = self.config, self._network()
        players = [Player("the learner", NetworkPolicy(network))]
        games, deals = config.evaluation_games, self.state.held_out
        matches = matches_of(config.spec, config.options, players, self._examiner, games, deals)
        (result,) = results_of(matches, LocalRunner(1), progress=False)
        truncated = result.truncations / games
        row = {"steps": self.state.steps, "seconds": round(self.state.seconds, 2)}
        row |= {"score": result.mean, "low": result.ci95[0], "high": result.ci95[1]}
        self.state.history.append(row | {"truncated": truncated})
        self.model.logger.record("evaluation/score", result.mean)
        self.model.logger.record("evaluation/truncated", truncated)
        self._log()
        if result.mean >= self.best_score:
            network.notes = {"steps": self.state.steps, "score": result.mean}
            network.notes |= {"truncated": truncated}
            network.notes |= {"commands": [command_line()], "config": config.to_dict()}
            self.best_score, self._unsaved_best = result.mean, network
            with unless_held_open(self.folder.policy):
                self._save_best()

    def _network(self) -> Network:
        network = network_of(self.model, self.config.spec, self.config.options)
        return replace(network, temperature=self.config.temperature)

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
        record, episodes = self.model.logger.record, self.model.ep_info_buffer
        if episodes:
            record("rollout/score", self.recent_score)
            record("rollout/truncated", self.recent_truncated)
            record("rollout/return", float(np.mean([episode["r"] for episode in episodes])))
            record("rollout/length", float(np.mean([episode["l"] for episode in episodes])))
        record("train/ent_coef", self.model.ent_coef)
        record(SPEED_METRIC, self.state.steps / max(self.state.seconds, 1e-9))
        self.model.logger.dump(self.state.steps)
