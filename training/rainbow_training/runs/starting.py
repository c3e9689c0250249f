"""Starting and resuming runs."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from rainbow_envs.support.checks import flag
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_envs.support.outputs import unused_folder
from rainbow_envs.support.signals import deferring_signals
from rainbow_training.runs.config import Config, changed
from rainbow_training.runs.configuring import make_config
from rainbow_training.runs.folder import RunFolder, unless_held_open
from rainbow_training.runs.limits import check_size
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.progress import Status, progress_display
from rainbow_training.runs.replacing import successor_of
from rainbow_training.runs.setting_values import AUTO

if TYPE_CHECKING:
    from stable_baselines3.common.type_aliases import MaybeCallback

    from rainbow_training.runs.trainer import Trainer

ShouldStop: TypeAlias = "Callable[[Trainer], bool]"

PROBATION_SECONDS = 30  # that a new run must last before it replaces an old one


@dataclass(frozen=True)
class Run:
    """What `train` and `resume` return.

    Attributes:
        path: The run's folder, which is also the name of its policy.
        steps: The environment steps that it has trained for in all.
        seconds: The time that it has trained for in all.
        best_score: The saved policy's score on the held-out deals. Those deals chose that policy,
            so the score is a little optimistic.
        finished: Whether the budget was spent. If not, the run can be resumed.
    """

    path: Path
    steps: int
    seconds: float
    best_score: float
    finished: bool


def train(
    game: str,
    out: PathLike | None = None,
    *,
    preset: str = "quick",
    config: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = False,
    callback: "MaybeCallback" = None,
    **settings: Any,
) -> Run:
    """Train a policy with `RainbowPPO`, and save it in a run's folder.

    Ctrl-C and SIGTERM save the run, and then take their usual course.

    Args:
        out: The run's folder. `None` makes a new one under `runs/`.
        overwrite: Whether to replace a run that is already in `out`.
        **settings: Training settings, which override `config`, with the game's options as the dict
            `options`. `network`, `shaping`, `teacher` and `others` also take the class, function or
            policies themselves.

    Returns:
        The `Run`.
    """
    return start(make_config(game, preset, config, settings), out, overwrite, progress, callback)


def default_folder(config: Config) -> Path:
    return unused_folder(config.spec.command_name)


def start(
    config: Config,
    out: PathLike | None,
    overwrite: bool = False,
    progress: bool = False,
    callback: "MaybeCallback" = None,
) -> Run:
    folder = RunFolder(default_folder(config) if out is None else Path(out))
    overwrite = flag(overwrite, "overwrite")
    check_size(config)
    with deferring_signals() as interrupted:
        session = Session.of(config, progress, lambda trainer: interrupted.is_set())
        return replace(session, callback=callback).begin(folder, overwrite)


def resume(
    run: PathLike, *, progress: bool = False, callback: "MaybeCallback" = None, **changes: Any
) -> Run:
    """Continue a run from its checkpoint.

    Args:
        **changes: A new total of `minutes` or `steps`, or new settings for the hardware. Also pass
            again any `network`, `shaping`, `teacher` or `others` that has no `module:name`.

    Returns:
        The `Run`.
    """
    return carry_on(RunFolder(Path(run)), changes, progress, callback)


def carry_on(
    folder: RunFolder, changes: dict[str, Any], progress: bool, callback: "MaybeCallback" = None
) -> Run:
    config = changed(folder.read_config(), changes)
    with deferring_signals() as interrupted:
        session = Session.of(config, progress, lambda trainer: interrupted.is_set(), folder)
        return replace(session, callback=callback).resume(folder)


@dataclass(frozen=True)
class Session:
    """One stretch of one run. Torch takes seconds to import, so it waits for the folder."""

    config: Config
    participants: Participants
    progress: bool
    should_stop: ShouldStop
    callback: "MaybeCallback" = None
    cores: int | None = None  # that it may take, if not all
    on_begun: Callable[[], None] = lambda: None  # called as soon as the folder holds a new run

    def __post_init__(self) -> None:
        if self.config.device not in ("cpu", AUTO):
            from rainbow_training.torch_modules.global_state import check_device

            check_device(self.config.device)

    @classmethod
    def of(
        cls,
        config: Config,
        progress: bool,
        should_stop: ShouldStop,
        resumed: RunFolder | None = None,
    ) -> Self:
        """Checks what only loading can, so that a mistake leaves no folder."""
        participants = resumed.participants(config) if resumed else Participants.of(config)
        return cls(config, participants, flag(progress, "progress"), should_stop)

    def begin(self, folder: RunFolder, overwrite: bool) -> Run:
        with folder.locked():
            if overwrite and folder.files():
                return self._replace(folder)
            folder.create(self.config, self.participants)
            self.on_begun()
            try:
                return self._carry_on(folder)
            except Exception:
                folder.discard_if_untrained(self.config)
                raise

    def resume(self, folder: RunFolder) -> Run:
        with folder.locked():
            return self._carry_on(folder)

    def _carry_on(self, folder: RunFolder) -> Run:
        with self._training(folder) as (trainer, should_stop):
            if folder.read_config() != self.config:
                folder.write_config(self.config)
            trainer.run(should_stop)
        return _plotted(trainer)

    def _replace(self, folder: RunFolder) -> Run:
        """The old run stays until the new one has trained, been evaluated and saved."""
        old = {path.resolve() for path in (folder.path, *folder.files())}
        for name in [
            n for n, path in self.participants.files.items() if Path(path).resolve() in old
        ][:1]:
            warnings.warn(
                f"{name} goes with the old run, so the new one cannot be resumed beside it; "
                "to keep it, choose another --out",
                stacklevel=1,
            )
        with ExitStack() as probation:
            successor = probation.enter_context(successor_of(folder))
            successor.create(self.config, self.participants)
            with self._training(successor) as (trainer, should_stop):
                trainer.run(
                    lambda t: should_stop(t) or t.state.seconds >= PROBATION_SECONDS, is_last=False
                )
                if not trainer.is_over and trainer.state.seconds < PROBATION_SECONDS:
                    warnings.warn(f"stopped early, so {folder.path} keeps its run", stacklevel=1)
                    raise KeyboardInterrupt
                probation.close()
                trainer.folder = folder
                self.on_begun()
                if not trainer.is_over:
                    trainer.run(should_stop)
        return _plotted(trainer)

    @contextmanager
    def _training(self, folder: RunFolder) -> "Iterator[tuple[Trainer, ShouldStop]]":
        import torch

        from rainbow_training.runs.trainer import Trainer
        from rainbow_training.torch_modules.global_state import borrowed_globals, usable_device

        config, device = self.config, usable_device(self.config.device)
        with borrowed_globals(device), progress_display(self.progress) as show:

            def should_stop(trainer: Trainer) -> bool:
                show("", Status.of(trainer))
                return self.should_stop(trainer)

            try:
                checkpoint = folder.checkpoint_to_resume(config)
                trainer = Trainer(
                    config, folder, self.participants, checkpoint, self.callback, self.cores, device
                )
                yield trainer, should_stop
            except (MemoryError, torch.OutOfMemoryError):
                raise InputError("out of memory; lower num_envs, n_steps or hidden") from None


def _plotted(trainer: "Trainer") -> Run:
    from rainbow_training.runs.curves import plot_curves

    folder, state = trainer.folder, trainer.state
    with unless_held_open(folder.curves):
        plot_curves([folder.path], folder.curves)
    return Run(folder.path, state.steps, state.seconds, trainer.best_score, trainer.progress >= 1)
