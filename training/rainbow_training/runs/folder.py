"""A run's folder: its files, and the lock that gives it to one process."""

import csv
import io
import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import filelock
import tomli_w

from rainbow_agents.networks.policy import RUN_POLICY
from rainbow_envs import __version__
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import read_text, write_atomically
from rainbow_training.command_line import command_line
from rainbow_training.runs.config import Config, read_toml

VERSION = 1
HISTORY_COLUMNS = ("steps", "seconds", "score", "low", "high")
_PACKAGES = ("numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")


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

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process dies, however it dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"another process is using {self.path}; stop it first") from None
        try:
            yield
        finally:
            lock.release()

    def create(self, config: Config, overwrite: bool) -> None:
        # The config goes last: without it the rest could not be resumed by mistake.
        own = [self.checkpoint, self.policy, self.history, self.curves, self.about, self.config]
        if not overwrite and any(path.exists() for path in (*own, self.tensorboard)):
            raise InputError(
                f"{self.path} already holds a run: carry it on with --resume, "
                "replace it with --overwrite, or choose another --out"
            )
        shutil.rmtree(self.tensorboard, ignore_errors=True)
        for path in own:
            path.unlink(missing_ok=True)
        self.write_config(config)
        versions = {"python": platform.python_version(), "rainbow-envs": __version__}
        versions |= {name: metadata.version(name) for name in _PACKAGES}
        about = {"version": VERSION, "command": command_line(), "versions": versions}
        write_atomically(self.about, json.dumps(about | {"system": platform.platform()}, indent=2))

    def write_config(self, config: Config) -> None:
        write_atomically(self.config, tomli_w.dumps(config.to_dict()))

    def read_config(self) -> Config:
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self.config.name}")
        saved = read_toml(self.config)
        try:
            return Config.from_layers(saved.get("game"), saved)
        except InputError as error:
            raise InputError(f"{self.config}: {error}") from None

    def write_history(self, rows: list[dict[str, float]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, HISTORY_COLUMNS)
        writer.writeheader()
        writer.writerows(rows)
        write_atomically(self.history, text.getvalue())

    def read_history(self) -> dict[str, list[float]]:
        rows = list(csv.DictReader(read_text(self.history).splitlines()))
        try:
            return {name: [float(row[name]) for row in rows] for name in HISTORY_COLUMNS}
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{self.history} is damaged; resuming the run rewrites it") from None
