"""Ending a command in good order when it is terminated, or its terminal is closed."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_REQUESTS_TO_END = ("SIGTERM", "SIGHUP", "SIGBREAK")  # each system has only some of them


class _Stopped(BaseException):
    """Not an `Exception` or a `SystemExit`, which would be blamed on the policy that is playing."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def unwinding_when_stopped(last_act: Callable[[], None] = lambda: None) -> Iterator[None]:
    """A signal that would kill the process lets its `finally` blocks run first.

    The signal may come in the middle of one of those, so what must not be lost goes in `last_act`.
    """
    is_main = threading.current_thread() is threading.main_thread()
    known = [number for number in signal.Signals if is_main and number.name in _REQUESTS_TO_END]
    unclaimed = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]

    def stop(number: int, frame: object) -> None:
        # A closing terminal sends more than one. Only a person who insists may cut the rest short.
        for each in unclaimed:
            signal.signal(each, signal.SIG_DFL if each == signal.SIGTERM else signal.SIG_IGN)
        raise _Stopped(number)

    try:
        for number in unclaimed:
            signal.signal(number, stop)
        yield
    except _Stopped as stopped:
        last_act()
        sys.exit(stopped.status)
    finally:
        for number in unclaimed:
            signal.signal(number, signal.SIG_DFL)
