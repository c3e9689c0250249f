"""Where a command's results go: checked before the work, and kept free of other text."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path

from rainbow_envs.support.errors import InputError

_STDOUT, _STDERR = 1, 2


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
def prints_to_stderr() -> Iterator[None]:
    """Move what Python prints, and with the descriptor, what C code and child processes do."""
    stdout = sys.stdout
    stdout.flush()
    descriptor = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        stdout.flush()
        os.dup2(descriptor, _STDOUT)
        os.close(descriptor)
