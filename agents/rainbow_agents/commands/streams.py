"""Keeping a command's stdout for its results."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

_STDOUT, _STDERR = 1, 2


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
