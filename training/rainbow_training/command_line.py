"""The command that is running, to store beside what it makes."""

import shlex
import sys
from pathlib import Path


def command_line() -> str:
    program = Path(sys.argv[0])
    is_ours = program == Path(__file__).with_name("main.py")
    return shlex.join(["rainbow" if is_ours else program.name, *sys.argv[1:]])
