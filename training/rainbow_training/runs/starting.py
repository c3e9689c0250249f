"""Starting and resuming runs."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rainbow_agents.loading import load_policy
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_training.runs.config import Config, make_config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.progress import progress_display

if TYPE_CHECKING:
    from rainbow_training.runs.trainer import Trainer

_CAN_CHANGE = ("minutes", "steps", "device", "threads")


@dataclass(frozen=True)
class Run:
    path: Path  # the folder, which is also a policy's name
    steps: int
    seconds: float
    best_score: float  # on the held-out deals that chose the policy, so a little hopeful
    finished: bool  # false if it was stopped early, and can be resumed


def train(
    game: str,
    out: PathLike | None = None,
    *,
    preset: str = "quick",
    config: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Run:
    """Train MaskablePPO into the folder `out`. `settings` are a config file's keys."""
    return start(make_config(game, preset, config, settings), out, overwrite, progress)


def default_folder(config: Config) -> Path:
    return Path("runs", f"{config.spec.command_name}-{time.strftime('%Y%m%d-%H%M%S')}")


def start(
    config: Config,
    out: PathLike | None,
    overwrite: bool = False,
    progress: bool = False,
    should_stop: "Callable[[Trainer], bool]" = lambda trainer: False,
) -> Run:
    folder = RunFolder(default_folder(config) if out is None else Path(out))
    with _catching_signals() as interrupted:
        others = _checked(config)  # before the folder is touched, so a mistake costs no run
        with folder.locked():
            folder.create(config, overwrite)
            return run_in(
                config, folder, others, progress, lambda t: interrupted.is_set() or should_stop(t)
            )


def start_seeds(config: Config, seeds: int, out: Path, overwrite: bool) -> list[Run]:
    """One run for each seed from the config's, in `out/seed-N`, and one plot of them all."""
    from rainbow_training.runs.curves import plot_curves

    runs = []
    for seed in range(config.seed, config.seed + seeds):
        runs.append(start(replace(config, seed=seed), out / f"seed-{seed}", overwrite, True))
        if not runs[-1].finished:
            break
    plot_curves([run.path for run in runs], RunFolder(out).curves)
    return runs


def resume(run: PathLike, *, progress: bool = False, **changes: Any) -> Run:
    """Carry a run on from its checkpoint. A new `minutes` or `steps` is the new total."""
    folder = RunFolder(Path(run))
    saved = folder.read_config()
    config = Config.from_layers(saved.spec.id, saved.to_dict(), changes)
    for name, value in vars(saved).items():
        if name not in _CAN_CHANGE and getattr(config, name) != value:
            allowed = ", ".join(_CAN_CHANGE)
            raise InputError(f"a resumed run keeps its own {name}; only {allowed} can change")
    with _catching_signals() as interrupted, folder.locked():
        others = _checked(config)
        if config != saved:
            folder.write_config(config)
        return run_in(config, folder, others, progress, lambda trainer: interrupted.is_set())


def _checked(config: Config) -> list[Policy]:
    """Check what only loading can, and return the other seats' policies."""
    if config.device != "cpu":
        from rainbow_training.runs.trainer import check_device

        check_device(config.device)
    return [load_policy(name, config.spec.id, **config.options.to_dict()) for name in config.others]


def run_in(
    config: Config,
    folder: RunFolder,
    others: list[Policy],
    progress: bool,
    should_stop: "Callable[[Trainer], bool]",
) -> Run:
    # Torch takes seconds to import, and by now a kill leaves a run that resumes.
    from rainbow_training.runs.curves import plot_curves
    from rainbow_training.runs.trainer import Trainer

    trainer = Trainer(config, folder, others)
    with progress_display(progress) as show:

        def after_update(trainer: Trainer) -> bool:
            show(trainer)
            return should_stop(trainer)

        trainer.run(after_update)
    plot_curves([folder.path], folder.curves)
    state = trainer.state
    return Run(folder.path, state.steps, state.seconds, trainer.best_score, trainer.progress >= 1)


@contextmanager
def _catching_signals() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event, so that the run can stop between updates and save."""
    interrupted = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, lambda *_: interrupted.set()) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
