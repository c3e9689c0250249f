"""Single keys, with a time limit. Libraries for this either block, or bring an event loop."""

import os
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

ReadKey = Callable[[float | None], str | None]

_NAMES = {
    **{" ": "space", "\r": "enter", "\n": "enter", "\t": "tab", "\x1b": "escape", "\x04": "q"},
    "\x03": "q",  # Ctrl-C, if it comes while Windows is reading a key
    **{"\x1b[A": "up", "\x1b[B": "down", "\x1b[C": "right", "\x1b[D": "left"},
    **{"\x1b[H": "home", "\x1b[1~": "home", "\x1b[F": "end", "\x1b[4~": "end"},
    **{"\x1b[5~": "page-up", "\x1b[6~": "page-down"},
    **{"\xe0H": "up", "\xe0P": "down", "\xe0M": "right", "\xe0K": "left"},  # Windows
    **{"\xe0G": "home", "\xe0O": "end", "\xe0I": "page-up", "\xe0Q": "page-down"},
}
_KEY = re.compile(r"\x1b\[[0-9;]*[@-~]|\xe0.|.", re.DOTALL)


@contextmanager
def single_keys() -> Iterator[ReadKey]:
    """Gives `read(seconds)`: a key's name, or `None` if none came in time. End of input is `q`."""
    waiting: deque[str] = deque()

    def read(seconds: float | None) -> str | None:
        if not waiting:
            waiting.extend(_KEY.findall(typed(seconds).replace("\x1bO", "\x1b[")))
        if not waiting:
            return None
        key = waiting.popleft()
        return _NAMES.get(key, key.lower())

    with _keyboard() as typed:
        yield read


@contextmanager
def _keyboard() -> Iterator[Callable[[float | None], str]]:
    """Gives `typed(seconds)`: the characters that came in that time, if any."""
    if sys.platform == "win32":
        import msvcrt

        def typed(seconds: float | None) -> str:
            started = time.monotonic()
            while not msvcrt.kbhit():
                if seconds is not None and time.monotonic() - started >= seconds:
                    return ""
                time.sleep(0.01)
            # An arrow's prefix is also a letter. Only an arrow has a second half waiting, and
            # `kbhit` sees that after `getch`, but not after `getwch`.
            key = msvcrt.getch()
            if key in b"\0\xe0" and msvcrt.kbhit():
                return "\xe0" + msvcrt.getch().decode("latin-1")
            return key.decode("ascii", "replace")

        yield typed
    else:
        import select
        import termios
        import tty

        def typed(seconds: float | None) -> str:
            if not select.select([sys.stdin], [], [], seconds)[0]:
                return ""
            return os.read(sys.stdin.fileno(), 1024).decode("ascii", "replace") or "q"

        before = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)  # Ctrl-C still interrupts
        try:
            yield typed
        finally:
            with suppress(termios.error):  # the terminal may have been closed
                # Flushed, so that keys pressed as the game ended do not reach the shell.
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
