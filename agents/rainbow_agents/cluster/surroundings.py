"""What belongs to the driver's process: what its workers share, and what Ray must leave alone."""

import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self


class Surroundings(NamedTuple):
    """For workers on the driver's machine, which inherit these as they were when Ray started."""

    folder: Path
    path: list[str]
    variables: dict[str, str | None]  # those that changed; `None` if removed

    @classmethod
    def since(cls, environment: Mapping[str, str]) -> Self:
        names = {name for name, _ in environment.items() ^ os.environ.items()}
        return cls(Path.cwd(), list(sys.path), {name: os.environ.get(name) for name in names})

    def adopt(self) -> None:
        os.chdir(self.folder)
        sys.path[:] = dict.fromkeys([*self.path, *sys.path])
        for name, value in self.variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def hooks_kept() -> Iterator[None]:
    """Ray takes over SIGTERM and uncaught errors, and `ray.shutdown` does not undo that."""
    on_terminate, on_error = signal.getsignal(signal.SIGTERM), sys.excepthook
    try:
        yield
    finally:
        sys.excepthook = on_error
        if on_terminate not in (None, signal.getsignal(signal.SIGTERM)):
            signal.signal(signal.SIGTERM, on_terminate)
