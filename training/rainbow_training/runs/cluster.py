"""Training on a cluster: one task for each seed or trial. Nodes need no shared disk."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import optuna
from optuna.trial import FrozenTrial, TrialState

from rainbow_agents.cluster.tasks import Cluster, Reference
from rainbow_envs.core.house_rules import HouseRule, adopt, rules_in_force
from rainbow_envs.support.outputs import write_atomically
from rainbow_training.runs.command_line import DRIVERS_COMMAND, command_line
from rainbow_training.runs.config import Config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.limits import check_size
from rainbow_training.runs.participants import Company
from rainbow_training.runs.replacing import replace_run, successor_of
from rainbow_training.runs.seeds import SeedSet
from rainbow_training.runs.starting import Run, Session
from rainbow_training.tuning.study import quiet_optuna
from rainbow_training.tuning.trials import Verdict, run_trial

# A node may run another system than the driver, which cannot unpickle its kind of Path.
Files = dict[str, bytes]  # a run's folder, by relative path
Figures = tuple[int, float, float, bool]  # a Run without its path


@dataclass(frozen=True)
class _Cargo:
    """What a run would otherwise read from the driver's machine."""

    company: Company
    command: str
    rules: dict[str, HouseRule]

    def session(self, config: Config) -> Session:
        from rainbow_training.torch_modules.global_state import check_device

        check_device(config.device)
        adopt(self.rules)
        DRIVERS_COMMAND.set(self.command)
        return Session(config, self.company, False, lambda trainer: False, cores=1)


def _prepare(cluster: Cluster, config: Config) -> tuple[Reference, dict[str, int]]:
    """The cargo, and the size of one task."""
    cpus = config.threads if isinstance(config.threads, int) else 1  # seeds fill the other cores
    size = {"cpus": cpus, "gpus": int(config.device.startswith("cuda"))}
    cargo = cluster.share(_Cargo(Company.of(config), command_line(), rules_in_force()))
    cluster.check_room(**size)
    return cargo, size


def _packed(folder: RunFolder) -> Files:
    paths = (*folder.files(), *folder.logs())
    return {path.relative_to(folder.path).as_posix(): path.read_bytes() for path in paths}


def _unpack(files: Files, folder: RunFolder) -> None:
    for name, content in files.items():
        write_atomically(folder.path / name, content)


def _train_seed(cargo: _Cargo, config: Config, so_far: Files) -> tuple[Figures, Files]:
    session = cargo.session(config)
    with tempfile.TemporaryDirectory(prefix="rainbow-run-") as scratch:
        _unpack(so_far, folder := RunFolder(Path(scratch)))
        run = session.resume(folder) if so_far else session.begin(folder, overwrite=False)
        return (run.steps, run.seconds, run.best_score, run.finished), _packed(folder)


def _receive(files: Files, folder: RunFolder) -> None:
    with folder.locked(), successor_of(folder) as successor:
        _unpack(files, successor)
        successor.read_checkpoint(successor.read_config())
        replace_run(folder, successor)


def start_seeds(
    cluster: Cluster,
    config: Config,
    seeds: int,
    out: Path,
    overwrite: bool = False,
    report: Callable[[str], None] = lambda line: None,
) -> list[Run]:
    """Like `SeedSet.train`, all at once. Each run's files arrive here as soon as it ends."""
    check_size(config)
    plan = SeedSet.planned(config, seeds, out, overwrite) if seeds > 1 else None
    folders = {s: plan.folder(s) for s in plan.seeds} if plan else {config.seed: RunFolder(out)}
    cargo, size = _prepare(cluster, config)
    pending: dict[Reference, int] = {}
    runs: dict[int, Run] = {}
    try:
        for seed, folder in folders.items():
            own = replace(config, seed=seed)
            with folder.locked():
                replaces = seed in plan.to_replace if plan else overwrite and bool(folder.files())
                if not replaces and not (plan and plan.has_begun(seed)):
                    folder.create(own)
                so_far = _packed(folder) if folder.checkpoint.exists() and not replaces else {}
            if plan and not replaces:
                plan.note_begun(seed)
            pending[cluster.submit(_train_seed, cargo, own, so_far, **size)] = seed
        at_once = min(seeds, cluster.places(**size))
        report(f"Training on the cluster, {at_once} of {seeds} at a time")
        while pending:
            seed = pending.pop(task := cluster.first_done(list(pending)))
            figures, files = cluster.result(task)
            _receive(files, folders[seed])
            if plan:
                plan.note_begun(seed)
            runs[seed] = Run(folders[seed].path, *figures)
            report(f"{len(runs)} of {seeds} done: {folders[seed].path}")
    finally:
        cluster.cancel(pending)
    if plan:
        plan.plot([folder.path for folder in folders.values()])
    return [runs[seed] for seed in folders]


def _run_trial(
    cargo: _Cargo, config: Config, pruner: optuna.pruners.BasePruner, earlier: list[FrozenTrial]
) -> tuple[Verdict, dict[int, float]]:
    """The verdict and the curve. A copy of the study does the pruning."""
    with quiet_optuna():
        study = optuna.create_study(direction="maximize", pruner=pruner)
    study.add_trials(earlier)
    trial, curve = study.ask(), {}

    def should_prune(evaluation: int, score: float) -> bool:
        curve[evaluation] = score
        trial.report(score, evaluation)
        return trial.should_prune()

    return run_trial(cargo.session(config), should_prune), curve


def run_trials(
    cluster: Cluster,
    study: optuna.Study,
    base: Config,
    count: int,
    config_for: Callable[[optuna.Trial], Config],
) -> Iterator[tuple[optuna.Trial, Verdict]]:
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
            verdict, curve = cluster.result(task)
            for evaluation, value in curve.items():
                trial.report(value, evaluation)
            yield trial, verdict
    finally:
        cluster.cancel(pending)
