"""Running the `rainbow` command inside the test process."""

import contextlib
import io
import sys
from typing import NamedTuple
from unittest import mock

from rainbow_training.main import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str


def rainbow(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["rainbow", *map(str, arguments)]),
        mock.patch("rainbow_training.cli.train.FINAL_GAMES", 8),  # of a run's closing table
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as exit:
            return Ran(exit.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


def refusal(*arguments):
    """The one line with which the command refuses."""
    ran = rainbow(*arguments)
    lines = [line for line in ran.err.splitlines() if not line.startswith(("Compiling", "note:"))]
    assert ran.code != 0
    assert len(lines) == 1, ran.err
    return lines[0]
