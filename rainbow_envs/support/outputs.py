"""Writing files so that a crash loses nothing."""

import errno
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike


def check_writable(path: Path, flag: str) -> None:
    """Refuse a path that could not be written later. Nothing is changed or left behind."""
    with explaining_failure(path, flag), ExitStack() as undoing:
        if path.is_dir():
            raise InputError("it is a folder")
        target = Path(os.path.realpath(path))
        if path.is_file():
            tempfile.TemporaryFile(dir=target.parent).close()  # its successor is made beside it
        elif not path.exists():
            for folder in reversed(target.parents):
                if not folder.exists():
                    folder.mkdir(exist_ok=True)
                    undoing.callback(_remove_if_empty, folder)
            target.touch(exist_ok=False)
            target.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):  # another command may have begun to use it
        folder.rmdir()


@contextmanager
def explaining_failure(path: Path, flag: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        if isinstance(error, NotADirectoryError):
            reason = "a file stands where a folder is needed"
        raise InputError(f"cannot write {path}: {reason}; choose another {flag}") from None


@contextmanager
def output(folder: PathLike, *names: str, flag: str = "path") -> Iterator[Path]:
    """Enter it before the work, and write the files `names` in the folder that it gives.

    As the block ends they appear in `folder`, all together or not at all. `flag` is what the user
    should change if they cannot be written.
    """
    for name in names:
        check_writable(Path(folder, name), flag)
    with tempfile.TemporaryDirectory() as drafts:
        yield Path(drafts)
        for name in names:
            with explaining_failure(Path(folder, name), flag):
                write_atomically(Path(folder, name), Path(drafts, name).read_bytes())


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Replace a file in one step: a reader finds the old content or the new, never a part.

    As with `open`, a link is followed, a file keeps its mode, and a pipe or device is written to.
    """
    path, data = Path(path), content.encode() if isinstance(content, str) else content
    if path.exists() and not path.is_file():
        path.write_bytes(data)
        return
    path = path.resolve()
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")  # writers may race
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def unused_folder(name: str) -> Path:
    """Under `runs`, with the time, and a number if this second already has one."""
    stamped = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", f"{stamped}-{n}" if n > 1 else stamped) for n in count(1))
    return next(path for path in paths if not path.exists())
