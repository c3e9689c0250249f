"""The command that is running, to store beside what it makes."""

import sys
from contextvars import ContextVar
from pathlib import Path

from rainbow_envs.support.shell import quoted

#: In a worker or on a cluster's node, the command that sent the work there.
DRIVERS_COMMAND = ContextVar("drivers_command", default="")


def command_line() -> str:
    program = Path(sys.argv[0])
    is_ours = program == Path(__file__).parents[1] / "main.py"
    words = ["rainbow" if is_ours else program.name, *sys.argv[1:]]
    return DRIVERS_COMMAND.get() or quoted(words)
