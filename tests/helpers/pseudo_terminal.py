"""The `rainbow` command in an 80 by 24 pseudo-terminal."""

import os
import re
import select
import signal
import subprocess
import sys

import pytest

termios = pytest.importorskip("termios", reason="pseudo-terminals are POSIX's")

RAINBOW = [sys.executable, "-m", "rainbow_training.main"]
PATIENCE = 120  # seconds; enough to compile a game
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|\r")


class Program:
    def __init__(self, *arguments: str, **environment: str) -> None:
        self._ours, self._theirs = os.openpty()
        termios.tcsetwinsize(self._theirs, (24, 80))
        self._settings = termios.tcgetattr(self._theirs)
        self.process = subprocess.Popen(
            [*RAINBOW, *arguments],
            env=os.environ | {"TERM": "xterm-256color"} | environment,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs),
            # A shell's background jobs ignore Ctrl-C, and their children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.raw, self._matched = "", 0
        self.status, self._is_closed = 0, False  # the status that it must end with

    @property
    def text(self) -> str:
        return _ESCAPES.sub("", self.raw)

    def type(self, keys: str) -> None:
        os.write(self._ours, keys.encode())

    def close_terminal(self) -> int:
        """As closing its window does: it goes dead, and then the shell passes on a SIGHUP."""
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), self._ours)
        self.process.send_signal(signal.SIGHUP)
        self._is_closed = True
        return self.process.wait(PATIENCE)

    def expect(self, pattern: str) -> str:
        """Wait for `pattern`, and return the text from the last match to the end of this one."""
        while not (found := re.search(pattern, unread := self.text[self._matched :])):
            assert self._read(PATIENCE), f"no {pattern!r} in:\n{unread[-2000:]}"
        self._matched += found.end()
        return unread[: found.end()]

    def _read(self, seconds: float) -> bool:
        for _ in range(int(10 * seconds) + 1):
            has_ended = self.process.poll() is not None
            if select.select([self._ours], [], [], 0.1)[0]:
                self.raw += os.read(self._ours, 1 << 16).decode(errors="replace")
                return True
            if has_ended:
                break
        return False

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, error: object, *details: object) -> None:
        """Whatever it did, the program must end well and leave the terminal as it found it."""
        try:
            if error is None and not self._is_closed:
                while self._read(PATIENCE):
                    pass
                assert self.process.poll() == self.status, self.text[-2000:]
                assert termios.tcgetattr(self._theirs) == self._settings
                assert self.raw.count("\x1b[?1049h") == self.raw.count("\x1b[?1049l")
        finally:
            self.process.kill()
            self.process.wait()
            os.close(self._ours)
            os.close(self._theirs)
