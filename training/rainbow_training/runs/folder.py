"""A run's folder: its files, and the lock that gives it to one process."""

import json
import os
import platform
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
import tomli_w

from rainbow_agents.policies.names import RUN_POLICY
from rainbow_envs import __version__
from rainbow_envs.support.checks import format_version, with_plain_keys
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import parse_json, read_text
from rainbow_envs.support.outputs import write_atomically
from rainbow_envs.support.shell import quoted
from rainbow_training.runs.checkpoint import Checkpoint
from rainbow_training.runs.command_line import command_line
from rainbow_training.runs.config import Config, read_toml
from rainbow_training.runs.evaluation_log import COLUMNS, Row, history_text, read_rows
from rainbow_training.runs.participants import Participants

VERSION = 2
SPEED_METRIC = "time/steps_per_second"  # every log of ours holds it
_KEPT = re.compile(r"step-(\d+)\.safetensors")
_PACKAGES = ("numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")
_ALWAYS_WRITTEN = {  # by every release, where the game has them. A cut config loses its last keys
    *("max_grad_norm", "num_players", "max_cycles", "reward", "memory"),
    *("hand_size", "first_player", "magic_powers", "wild_cards", "cards_per_color", "reshuffle"),
}


@contextmanager
def unless_held_open(path: Path) -> Iterator[None]:
    """Windows cannot replace a file that a spreadsheet or a viewer holds. That ends no run."""
    try:
        yield
    except PermissionError:
        warnings.warn(f"{path} is out of date: close any program that has it open", stacklevel=1)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.toml"
        self.about = path / "run.json"
        self.checkpoint = path / "checkpoint.safetensors"
        self.policy = path / RUN_POLICY
        self.history = path / "evaluations.csv"
        self.curves = path / "curves.png"
        self.tensorboard = path / "tensorboard"
        self.checkpoints = path / "checkpoints"  # policies from along the way

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process dies, however it dies."""
        new = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"another process is using {self.path}; stop it first") from None
        try:
            yield
        finally:
            with suppress(OSError):
                if new and {*self.path.iterdir()} <= {Path(lock.lock_file)}:  # nothing came of it
                    Path(lock.lock_file).unlink(missing_ok=True)
                    for folder in new:
                        folder.rmdir()
            lock.release()

    # What is there

    def files(self) -> list[Path]:
        """Those that have the name of a run's file, with the config first."""
        names = self.config, self.about, self.checkpoint, self.policy, self.history, self.curves
        return [*(path for path in names if path.exists()), *self.kept_policies().values()]

    def kept_policy(self, steps: int) -> Path:
        return self.checkpoints / f"step-{steps:012}.safetensors"

    def kept_policies(self) -> dict[int, Path]:
        """By their steps."""
        names = (_KEPT.fullmatch(path.name) for path in sorted(self.checkpoints.glob("*")))
        return {int(name[1]): self.checkpoints / name[0] for name in names if name}

    def contents(self) -> dict[str, bytes]:
        """All of the run, by relative path."""
        paths = (*self.files(), *self.logs())
        return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in paths}

    def logs(self) -> list[Path]:
        """The TensorBoard files that a run wrote. Other experiments may share their folder."""
        found = []
        for path in filter(Path.is_file, self.tensorboard.glob("events.out.tfevents.*")):
            with path.open("rb") as file:
                if SPEED_METRIC.encode() in file.read(1 << 16):
                    found.append(path)
        return found

    def read_about(self) -> dict[str, Any] | None:
        """`None` unless a run wrote it."""
        try:
            about = parse_json(read_text(self.about), str(self.about))
        except InputError:
            return None
        is_ours = isinstance(about, dict) and {"version", "command", "versions"} <= about.keys()
        return about if is_ours else None

    def policy_files(self) -> dict[str, str]:
        """Where the run found its partners, rivals and teacher."""
        files = (self.read_about() or {}).get("files")
        return {name: str(files[name]) for name in files} if isinstance(files, dict) else {}

    def commands(self) -> list[str]:
        """The one that began the run, and this process's if that resumed it."""
        began = [str(about["command"])] if (about := self.read_about()) else []
        return list(dict.fromkeys([*began, command_line()]))

    # Writing

    def refuse_if_taken(self) -> None:
        if not (taken := self.files()):
            return
        if self.read_about() is None:
            raise InputError(f"{taken[0]} is in the way of a run; move it, or choose another --out")
        raise InputError(
            f"{self.path} already holds a run: resume it with {self.resume_command()}, "
            "replace it with --overwrite, or choose another --out"
        )

    def resume_command(self) -> str:
        return quoted(["rainbow", "train", "--resume", self.path])

    def create(self, config: Config, participants: Participants) -> None:
        self.refuse_if_taken()
        versions = {"python": platform.python_version(), "rainbow-envs": __version__}
        versions |= {name: metadata.version(name) for name in _PACKAGES}
        about = {"version": VERSION, "command": command_line(), "versions": versions}
        about |= {"system": platform.platform(), "house_rules": config.house_rules}
        about |= {"config": config.to_dict(), "files": participants.files}
        about |= {"digests": participants.digests, "code": participants.sources}
        self.write_config(config)
        write_atomically(self.about, json.dumps(about, indent=2))

    def discard_if_untrained(self, config: Config) -> None:
        """A run that failed before its first update would only be in the way of the next."""
        with suppress(InputError, OSError):
            if (checkpoint := self.read_checkpoint(config)) is None or not checkpoint.state.steps:
                for path in (*self.files(), *self.tensorboard.glob(f"*.{os.getpid()}.*")):
                    path.unlink()
                self.tensorboard.rmdir()

    def write_config(self, config: Config) -> None:
        write_atomically(self.config, tomli_w.dumps(config.to_dict()))

    def write_history(self, rows: list[Row]) -> None:
        with unless_held_open(self.history):
            write_atomically(self.history, history_text(rows))

    # Reading

    def read_config(self) -> Config:
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self.config.name}")
        saved = read_toml(self.config)
        try:
            config = Config.from_layers(saved.get("game"), saved)
        except InputError as error:
            raise InputError(f"{self.config}: {error}") from None
        # A default would stand in for a key that was lost.
        whole, saved = config.to_dict(), with_plain_keys(saved, "the config")
        given = {*saved, *with_plain_keys(saved.get("options", {}), "options")}
        for name in (*whole, *whole["options"]):
            if name in _ALWAYS_WRITTEN and name not in given:
                raise InputError(f"{self.config} is damaged: it has lost {name}; restore a copy")
        return config

    def read_checkpoint(self, config: Config) -> Checkpoint | None:
        """`None` if there is none. It must belong with `config`."""
        if not self.checkpoint.exists():
            return None
        checkpoint = Checkpoint.read(self.checkpoint, config)
        self._check_unchanged(config, checkpoint.config)
        return checkpoint

    def _check_unchanged(self, config: Config, copy: dict[str, Any] | None) -> None:
        """Version 1 kept no copy of its config."""
        own = config if copy is None else Config.from_layers(config.spec.id, copy)
        for name in own.differences(config)[:1]:
            was = (own.to_dict() | own.options.to_dict()).get(name)
            has = f"no {name}" if was is None else f"{name} = {was!r}"
            raise InputError(
                f"{self.config} is damaged or edited: the run has {has}; "
                "put that back, or start a new run with --config"
            )

    def participants(self, config: Config) -> Participants:
        """Those that the run still needs."""
        checkpoint = self.read_checkpoint(config)
        progress = checkpoint.state.progress(config) if checkpoint else None
        participants = Participants.of(config, progress, self.policy_files())
        participants.warn_of_changes(self.read_about() or {})
        return participants

    def checkpoint_to_resume(self, config: Config) -> Checkpoint | None:
        """`None` if the run has not begun. A run that has lost something says so."""
        if (about := self.read_about()) is None:
            warnings.warn(f"{self.about} is damaged or missing", stacklevel=1)
            about = {"version": 1}
        version = format_version(about["version"], str(self.about), VERSION)
        checkpoint = self.read_checkpoint(config)
        # Version 1 could save its first policy before its first checkpoint.
        has_begun = self.history.exists() or (version > 1 and self.policy.exists())
        if checkpoint is None and has_begun:
            raise InputError(
                f"{self.checkpoint} is missing; restore a copy, or start again with --overwrite"
            )
        if checkpoint is None and self.policy.exists():
            warnings.warn(f"{self.path} has no checkpoint, and starts from step 0", stacklevel=1)
        if checkpoint is None:
            self._check_unchanged(config, about.get("config"))
        stored = about.get("house_rules") if checkpoint is None else checkpoint.house_rules
        config.check_same_rules(stored, f"the run {self.path}")
        return checkpoint

    def read_history(self) -> dict[str, list[float]]:
        """The CSV's columns."""
        rows = read_rows(self.history)
        return {name: [row.get(name, 0.0) for row in rows] for name in COLUMNS}
