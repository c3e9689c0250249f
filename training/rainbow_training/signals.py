"""Stopping between updates."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def catching_signals() -> Iterator[threading.Event]:
    """Ctrl-C or SIGTERM sets the event, so that a run can save. A second one interrupts at once."""
    interrupted, insisted = threading.Event(), threading.Event()

    def on_signal(*_: object) -> None:
        if interrupted.is_set():
            insisted.set()
            raise KeyboardInterrupt
        interrupted.set()

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    # A handler that was set outside Python reads as None, and could not be put back.
    before = {n: handler for n in numbers if (handler := signal.getsignal(n)) is not None}
    try:
        for number in before:
            signal.signal(number, on_signal)
        yield interrupted
    except Exception as error:
        if insisted.is_set():  # an import that is interrupted can raise anything
            raise KeyboardInterrupt from error
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
