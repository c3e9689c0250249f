"""Putting a sound run in the place of another."""

import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rainbow_envs.support.outputs import output, write_atomically
from rainbow_training.runs.folder import RunFolder, unless_held_open


@contextmanager
def successor_of(folder: RunFolder) -> Iterator[RunFolder]:
    """The run made in it takes the folder as the block ends. Only what a run wrote is deleted."""
    # The config leaves first and arrives last, so half of each run is never resumed.
    vital = folder.config, folder.about, folder.checkpoint, folder.policy
    with output(folder.path, *(path.name for path in vital), flag="--out") as drafts:
        yield (successor := RunFolder(drafts))
        if folder.read_about() is None:
            for path in folder.files():
                path.rename(kept := _free_name(path))
                warnings.warn(f"{path} was not a run's, and is kept as {kept.name}", stacklevel=1)
        old = [*folder.files(), *(folder.logs() if folder.read_about() else ())]
        new = successor.contents()

    # Readers keep the rest open, which on Windows must not cost the run.
    for path in (path for path in old if path not in vital):
        with unless_held_open(path):
            path.unlink()
    for name, content in new.items():
        if (path := folder.path / name) not in vital:
            with unless_held_open(path):
                write_atomically(path, content)


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.kept-{count}") for count in itertools.count(1))
    return next(name for name in names if not name.exists())
