"""Putting a sound run in the place of another."""

import itertools
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rainbow_training.runs.folder import RunFolder, unless_held_open


@contextmanager
def successor_of(folder: RunFolder) -> Iterator[RunFolder]:
    """A scratch folder on the same disk, from which files move in one step."""
    with tempfile.TemporaryDirectory(
        prefix=".next-", dir=folder.path, ignore_cleanup_errors=True
    ) as scratch:
        yield RunFolder(Path(scratch))


def replace_run(folder: RunFolder, successor: RunFolder) -> None:
    """Only what a run wrote is deleted. If a move fails, every file goes back."""
    is_run, old, new = folder.read_about() is not None, folder.files(), successor.files()
    # Readers keep these open, and the next save or plot writes them again.
    viewed = [folder.history, folder.curves, *folder.logs()] if is_run else []
    with ExitStack() as undo:

        def move(source: Path, target: Path) -> None:
            target.parent.mkdir(exist_ok=True)
            source.rename(target)
            undo.callback(target.rename, source)

        # The config leaves first and arrives last, so half of each run is never resumed.
        for path in old:
            if not is_run:
                move(path, kept := _free_name(path))
                warnings.warn(f"{path} was not a run's, and is kept as {kept.name}", stacklevel=1)
            elif path not in viewed:
                move(path, successor.path / "old" / path.name)
        for path in reversed(new):
            if folder.path / path.name not in viewed:
                move(path, folder.path / path.name)
        undo.pop_all()

    for path in viewed:
        with unless_held_open(path):
            path.unlink(missing_ok=True)
    for path in (*successor.files(), *successor.logs()):
        target = folder.path / path.relative_to(successor.path)
        target.parent.mkdir(exist_ok=True)
        with unless_held_open(target):
            path.replace(target)


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.kept-{count}") for count in itertools.count(1))
    return next(name for name in names if not name.exists())
