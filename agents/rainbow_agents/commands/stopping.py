"""Ending a command in good order when it is terminated, or its terminal is closed."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_REQUESTS_TO_END = ("SIGTERM", "SIGHUP", "SIGBREAK")  # each system has only some of them


class _Stopped(BaseException):
    """Not an `Exception` or a `SystemExit`, which would be blamed on the policy that is playing."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def unwinding_when_stopped() -> Iterator[None]:
    """A signal that would kill the process lets its `finally` blocks run first."""

    def stop(number: int, frame: object) -> None:
        # A closing terminal sends more than one, and the next must not cut the clearing up short.
        signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
        raise _Stopped(number)

    is_main = threading.current_thread() is threading.main_thread()
    try:
        with ExitStack() as restoring:
            for number in signal.Signals if is_main else ():
                if number.name in _REQUESTS_TO_END and signal.getsignal(number) == signal.SIG_DFL:
                    restoring.callback(signal.signal, number, signal.signal(number, stop))
            yield
    except _Stopped as stopped:
        sys.exit(stopped.status)
