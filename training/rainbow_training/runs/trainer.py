"""The training loop: collect, learn, evaluate, save."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.utils import ConstantSchedule, set_random_seed
from threadpoolctl import threadpool_limits

from rainbow_agents.evaluation.comparing import matches_of, results_of
from rainbow_agents.evaluation.matches import Player
from rainbow_agents.evaluation.running import LocalRunner
from rainbow_agents.networks.policy import NetworkPolicy
from rainbow_agents.networks.weights import Network
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.errors import InputError
from rainbow_training.command_line import command_line
from rainbow_training.models import network_of
from rainbow_training.runs.checkpoint import RunState, restore_checkpoint, save_checkpoint
from rainbow_training.runs.config import Config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.model import make_model
from rainbow_training.vec_env import make_vec_env

_LOG_SECONDS = 2.0


class Trainer:
    """Starts from the folder's checkpoint if it has one."""

    def __init__(self, config: Config, folder: RunFolder, others: list[Policy]) -> None:
        self.config, self.folder = config, folder
        blank = Network([], "policy", config.spec.id, {}, [])
        self.snapshots = [replace(blank) for _ in range(config.snapshots)]
        pool = [*others, *(NetworkPolicy(network, temperature=1) for network in self.snapshots)]
        options = config.options.to_dict()
        self.env = make_vec_env(config.spec.id, config.num_envs, others=pool or None, **options)
        with threadpool_limits(1):
            self.model = make_model(config, self.env)
        for snapshot in self.snapshots:
            snapshot.layers = self._network().layers

        # SB3 would make a callback for each update, in a reference cycle with that update's arrays.
        self._callback = ConvertCallback(None)
        self.state = RunState()
        if folder.checkpoint.exists():
            self.state = restore_checkpoint(folder.checkpoint, self.model, self.snapshots)
        # A budget that has grown brings evaluations round again.
        self.state.evaluations_due = min(self.state.evaluations_due, self._evaluations_due())
        self.best_score = -np.inf
        if folder.policy.exists():
            self.best_score = Network.load(folder.policy).notes["score"]
        # The step count is part of each seed, so a resumed run meets new deals.
        self.env.seed(derive_seed("training", config.seed, self.state.steps))
        set_random_seed(derive_seed("sampling", config.seed, self.state.steps) % 2**32)

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        if self.config.steps is not None:
            return self.state.steps / self.config.steps
        return self.state.seconds / (60 * (self.config.minutes or 0))

    @property
    def recent_score(self) -> float:
        return float(np.mean(self.env.recent_scores)) if self.env.recent_scores else np.nan

    def run(self, should_stop: Callable[["Trainer"], bool]) -> None:
        """Train until the budget is spent. `should_stop` is asked after every update."""
        config, state = self.config, self.state
        board = TensorBoardOutputFormat(str(self.folder.tensorboard))
        self.model.set_logger(Logger(str(self.folder.tensorboard), [board]))
        threads_before = torch.get_num_threads()
        self.model.learn(0, reset_num_timesteps=False)  # deals, and so compiles, off the clock
        began = time.monotonic() - state.seconds
        saved_at = logged_at = state.seconds
        try:
            with threadpool_limits(1, "blas"):
                torch.set_num_threads(config.threads)
                while self.progress < 1 and not should_stop(self):
                    self._update()
                    state.seconds = time.monotonic() - began
                    self._refresh_snapshots()
                    if self._evaluations_due() > state.evaluations_due:
                        state.evaluations_due = self._evaluations_due()
                        self._evaluate()
                    if state.seconds - saved_at >= config.checkpoint_seconds:
                        saved_at = state.seconds
                        self._save()
                    if state.seconds - logged_at >= _LOG_SECONDS:
                        logged_at = state.seconds
                        self._log()
            if not self.folder.policy.exists():
                self._evaluate()
            self._save()
            self._log()
        finally:
            torch.set_num_threads(threads_before)
            self.model.logger.close()

    def _evaluations_due(self) -> int:
        return int(min(self.progress, 1) * self.config.evaluations)

    def _update(self) -> None:
        config, model, left = self.config, self.model, 1 - self.progress
        rate = left * config.learning_rate + (1 - left) * config.final_learning_rate
        model.lr_schedule = ConstantSchedule(rate)
        model.ent_coef = left * config.ent_coef + (1 - left) * config.final_ent_coef
        model.learn(1, self._callback, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
        self.state.steps, self.state.updates = model.num_timesteps, model._n_updates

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
        player = Player("the learner", NetworkPolicy(network))
        games, against = config.evaluation_games, config.evaluation_others
        matches = matches_of(config.spec, config.options, [player], against, games, "validation")
        (result,) = results_of(matches, LocalRunner(1), progress=False)
        row = {"steps": self.state.steps, "seconds": round(self.state.seconds, 2)}
        row |= {"score": result.mean, "low": result.ci95[0], "high": result.ci95[1]}
        self.state.history.append(row)
        self.model.logger.record("evaluation/score", result.mean)
        self._log()
        if result.mean >= self.best_score:
            network.notes = {"steps": self.state.steps, "score": result.mean}
            network.notes |= {"commands": [command_line()], "config": config.to_dict()}
            network.save(self.folder.policy)
            self.best_score = result.mean

    def _network(self) -> Network:
        network = network_of(self.model, self.config.spec, self.config.options)
        return replace(network, temperature=self.config.temperature)

    def _save(self) -> None:
        save_checkpoint(self.folder.checkpoint, self.model, self.state, self.snapshots)
        self.folder.write_history(self.state.history)

    def _log(self) -> None:
        record, episodes = self.model.logger.record, self.model.ep_info_buffer
        if episodes:
            record("rollout/score", self.recent_score)
            record("rollout/return", float(np.mean([episode["r"] for episode in episodes])))
            record("rollout/length", float(np.mean([episode["l"] for episode in episodes])))
        record("train/ent_coef", self.model.ent_coef)
        record("time/steps_per_second", self.state.steps / max(self.state.seconds, 1e-9))
        self.model.logger.dump(self.state.steps)


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device="cpu" if device == "auto" else device)
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"device {device!r} cannot be used ({reason}); try cpu") from None
