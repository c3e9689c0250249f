"""Training on a cluster: one task for each seed. Nodes need no shared disk."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rainbow_agents.cluster.tasks import Cluster, Reference
from rainbow_envs.support.outputs import write_atomically
from rainbow_training.runs.cargo import Cargo
from rainbow_training.runs.config import Config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.limits import check_size
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.replacing import successor_of
from rainbow_training.runs.room import threads_of
from rainbow_training.runs.seeds import SeedSet
from rainbow_training.runs.starting import Run

# A node may run another system than the driver, which cannot unpickle its kind of Path.
Files = dict[str, bytes]  # a run's folder, by relative path
Figures = tuple[int, float, float, bool]  # a Run without its path


def ship(
    cluster: Cluster, config: Config, participants: Participants
) -> tuple[Reference, dict[str, int]]:
    """The cargo, and the size of one task."""
    size = {"cpus": threads_of(config), "gpus": int(config.device.startswith("cuda"))}
    cargo = cluster.share(Cargo(participants))
    cluster.check_room(**size)
    return cargo, size


def _unpack(files: Files, folder: RunFolder) -> None:
    for name, content in files.items():
        write_atomically(folder.path / name, content)


def _train_seed(cargo: Cargo, config: Config, so_far: Files) -> tuple[Figures, Files]:
    session = cargo.session(config)
    with tempfile.TemporaryDirectory(prefix="rainbow-run-") as scratch:
        _unpack(so_far, folder := RunFolder(Path(scratch)))
        run = session.resume(folder) if so_far else session.begin(folder, overwrite=False)
        return (run.steps, run.seconds, run.best_score, run.finished), folder.contents()


def _receive(files: Files, folder: RunFolder) -> None:
    with folder.locked(), successor_of(folder) as successor:
        _unpack(files, successor)
        successor.read_checkpoint(successor.read_config())


def start_seeds(
    cluster: Cluster,
    config: Config,
    seeds: int,
    out: Path,
    overwrite: bool = False,
    report: Callable[[str], None] = lambda line: None,
) -> list[Run]:
    """Like `SeedSet.train`. Each run's files arrive here as soon as it ends."""
    check_size(config)
    plan = SeedSet.planned(config, seeds, out, overwrite) if seeds > 1 else None
    folders = {s: plan.folder(s) for s in plan.seeds} if plan else {config.seed: RunFolder(out)}
    cargo, size = ship(cluster, config, participants := Participants.of(config))
    pending: dict[Reference, int] = {}
    runs: dict[int, Run] = {}
    try:
        for seed, folder in folders.items():
            own = replace(config, seed=seed)
            with folder.locked():
                replaces = seed in plan.to_replace if plan else overwrite and bool(folder.files())
                if not replaces and not (plan and plan.has_begun(seed)):
                    folder.create(own, participants)
                so_far = folder.contents() if folder.checkpoint.exists() and not replaces else {}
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
