"""The terminal, or whatever is piped in its place."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from io import TextIOWrapper

from rich.console import Console
from rich.text import Text

from rainbow_envs.render.lettering import printable, wrapped

MAX_PACE = 60  # seconds

ReadKey = Callable[[float | None], str | None]

_PLAIN_ARROWS = "\x1b[?1l"  # another program may have left them sending other codes
_KEY_NAMES = {" ": "space", "\x03": "q", "\x04": "q"}  # on Windows, Ctrl-C may come as a key


class Terminal:
    def __init__(self) -> None:
        if isinstance(sys.stdin, TextIOWrapper):
            sys.stdin.reconfigure(errors="replace")
        escape_what_stdout_cannot_encode()
        self._console = console = Console()
        self._is_typed = sys.stdin is not None and sys.stdin.isatty()
        self.has_color = console.color_system is not None and not console.no_color
        #: Whether single keys and a redrawn screen can be used.
        self.is_interactive = self._is_typed and sys.stdout.isatty() and console.is_interactive

    def show(self, drawing: str = "") -> None:
        """Print our own text, which may be colored."""
        self._console.print(Text.from_ansi(drawing), soft_wrap=True)

    def say(self, message: str) -> None:
        """Print a sentence that may quote what a user wrote."""
        self.show(sentence(message))

    def tell_of_file(self, message: str) -> None:
        """Like `say`, on one line however long, so that a path can be copied."""
        self.show(printable(message))

    def busy(self, message: str) -> AbstractContextManager[object]:
        return self._console.status(message) if self.is_interactive else nullcontext()

    def ask(self, prompt: str) -> str | None:
        """The next line, or `None` at the end of the input."""
        print(prompt, end="", flush=True)
        line = sys.stdin.readline() if sys.stdin else ""
        if not line or not self._is_typed:
            self.say(line.strip())  # what a terminal would have echoed
        return line.strip().removeprefix("\ufeff") if line else None

    @contextmanager
    def screen(self) -> Iterator[tuple[Callable[[str], None], ReadKey]]:
        """Gives `draw(text)`, which fills a temporary screen, and `read_key(seconds)`.

        That returns a key's name, or `None` if none came in time. The end of the input is `q`.
        """
        import blessed

        keyboard = blessed.Terminal(force_styling=None)  # which would first query the terminal

        def read_key(seconds: float | None) -> str | None:
            try:
                key = keyboard.inkey(seconds)
            except EOFError:
                return "q"
            return _KEY_NAMES.get(key) or (key.name or key).removeprefix("KEY_").lower() or None

        print(_PLAIN_ARROWS, end="", flush=True)
        with self._console.screen() as screen, keyboard.cbreak():
            yield lambda drawing: screen.update(Text.from_ansi(drawing)), read_key
            keyboard.flushinp()  # or keys pressed as the game ended would reach the shell


def escape_what_stdout_cannot_encode() -> None:
    """On Windows, output to a file or a pipe is in a code page that lacks most letters."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def sentence(message: str) -> str:
    """A message as harmless text within 80 columns."""
    return "\n".join(wrapped(printable(message)))
