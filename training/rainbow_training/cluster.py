"""Training on a cluster: one task for each seed or trial. Nodes need no shared disk."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import optuna
from optuna.trial import FrozenTrial, TrialState

from rainbow_agents.cluster.tasks import Cluster, Reference
from rainbow_agents.loading import load_policy
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.files import write_atomically
from rainbow_training.command_line import DRIVERS_COMMAND, command_line
from rainbow_training.runs.config import Config
from rainbow_training.runs.curves import plot_curves
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.starting import Run, run_in

if TYPE_CHECKING:
    from rainbow_training.runs.trainer import Trainer

Files = dict[str, bytes]  # a folder, by relative path


@dataclass(frozen=True)
class _Cargo:
    """What a run would otherwise read from the driver's machine."""

    others: list[Policy]
    command: str

    def train(self, config: Config, should_stop: "Callable[[Trainer], bool]") -> tuple[Run, Files]:
        from rainbow_training.runs.trainer import check_device

        check_device(config.device)
        DRIVERS_COMMAND.set(self.command)
        with tempfile.TemporaryDirectory(prefix="rainbow-run-") as scratch:
            folder = RunFolder(Path(scratch))
            folder.create(config, overwrite=False)
            run = run_in(config, folder, self.others, False, should_stop)
            paths = (path for path in folder.path.rglob("*") if path.is_file())
            return run, {path.relative_to(scratch).as_posix(): path.read_bytes() for path in paths}


def _prepare(cluster: Cluster, config: Config) -> tuple[Reference, dict[str, int]]:
    """The cargo, and the size of one task."""
    options = config.options.to_dict()
    others = [load_policy(name, config.spec.id, **options) for name in config.others]
    size = {"cpus": config.threads, "gpus": int(config.device.startswith("cuda"))}
    cargo = cluster.share(_Cargo(others, command_line()))
    cluster.check_room(**size)
    return cargo, size


def _train_seed(cargo: _Cargo, config: Config) -> tuple[Run, Files]:
    return cargo.train(config, lambda trainer: False)


def start_seeds(
    cluster: Cluster,
    config: Config,
    seeds: int,
    out: Path,
    overwrite: bool = False,
    report: Callable[[str], None] = lambda line: None,
) -> list[Run]:
    """Like `starting.start_seeds`, all at once. Each run's files arrive here as soon as it ends."""
    cargo, size = _prepare(cluster, config)
    configs = [replace(config, seed=config.seed + index) for index in range(seeds)]
    folders = [RunFolder(out / f"seed-{each.seed}" if seeds > 1 else out) for each in configs]
    for each, folder in zip(configs, folders, strict=True):
        with folder.locked():
            folder.create(each, overwrite)

    pending = {
        cluster.submit(_train_seed, cargo, each, **size): folder
        for each, folder in zip(configs, folders, strict=True)
    }
    report(f"Training on the cluster, {min(seeds, cluster.places(**size))} of {seeds} at a time")
    runs = {}
    try:
        while pending:
            folder = pending.pop(task := cluster.first_done(list(pending)))
            run, files = cluster.result(task)
            with folder.locked():
                for name, content in files.items():
                    write_atomically(folder.path / name, content)
            runs[folder] = replace(run, path=folder.path)
            report(f"{len(runs)} of {seeds} done: {folder.path}")
    finally:
        cluster.cancel(pending)
    if seeds > 1:
        plot_curves([folder.path for folder in folders], RunFolder(out).curves)
    return [runs[folder] for folder in folders]


def _run_trial(
    cargo: _Cargo, config: Config, pruner: optuna.pruners.BasePruner, earlier: list[FrozenTrial]
) -> tuple[float | None, dict[int, float]]:
    """The score, or `None` if pruned, and the curve. A copy of the study does the pruning."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    study.add_trials(earlier)
    trial, curve, is_pruned = study.ask(), {}, False

    def should_stop(trainer: "Trainer") -> bool:
        nonlocal is_pruned
        if (evaluation := trainer.state.evaluations_due) and evaluation not in curve:
            curve[evaluation] = trainer.state.history[-1]["score"]
            trial.report(curve[evaluation], evaluation)
            is_pruned = trial.should_prune()
        return is_pruned

    run, _ = cargo.train(config, should_stop)
    return None if is_pruned else run.best_score, curve


def run_trials(
    cluster: Cluster,
    study: optuna.Study,
    base: Config,
    count: int,
    config_for: Callable[[optuna.Trial], Config],
) -> Iterator[tuple[optuna.Trial, float | None]]:
    """Yield `count` trials as they end, with as many running as the cluster has room for."""
    cargo, size = _prepare(cluster, base)
    pending: dict[Reference, optuna.Trial] = {}
    try:
        for left in range(count, 0, -1):
            earlier: Sequence[FrozenTrial] = study.get_trials(states=(TrialState.COMPLETE,))
            while len(pending) < min(left, cluster.places(**size) or 1):
                trial = study.ask()
                arguments = config_for(trial), study.pruner, earlier
                pending[cluster.submit(_run_trial, cargo, *arguments, **size)] = trial
            trial = pending.pop(task := cluster.first_done(list(pending)))
            score, curve = cluster.result(task)
            for evaluation, value in curve.items():
                trial.report(value, evaluation)
            yield trial, score
    finally:
        cluster.cancel(pending)
