"""Stopping in good order: on Ctrl-C, on SIGTERM, and when the terminal is closed."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

# Each system has only some of them.
_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


class _Stopped(BaseException):
    """Not an `Exception` or a `SystemExit`, which would be blamed on the policy that is playing."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as restoring:
        for number in numbers if is_main else ():
            # A handler that was set outside Python reads as None, and could not be put back.
            if signal.getsignal(number) not in (None, signal.SIG_IGN):
                restoring.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def unwinding_when_stopped(last_act: Callable[[], None] = lambda: None) -> Iterator[None]:
    """A signal that would kill the process lets its `finally` blocks run first.

    The signal may come in the middle of one of those, so what must not be lost goes in `last_act`.
    """
    unclaimed = [number for number in _ENDINGS if signal.getsignal(number) == signal.SIG_DFL]

    def stop(number: int, frame: object) -> None:
        # A closing terminal sends more than one. Only a person who insists may cut the rest short.
        for each in unclaimed:
            signal.signal(each, signal.SIG_DFL if each == signal.SIGTERM else signal.SIG_IGN)
        raise _Stopped(number)

    with _handling(unclaimed, stop):
        try:
            yield
        except _Stopped as stopped:
            last_act()
            sys.exit(stopped.status)


@contextmanager
def deferring_signals(*, absorb: bool = False) -> Iterator[threading.Event]:
    """A signal sets the event, so that the work can save. A second one interrupts at once.

    After the block the signal takes its course, unless the caller will `absorb` it by ending.
    """
    interrupted = threading.Event()
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if not received or signal.Signals(number).name != "SIGHUP":  # which comes more than once
            received.append(number)
            interrupted.set()
            if len(received) > 1:
                raise KeyboardInterrupt

    try:
        with _handling([signal.SIGINT, *_ENDINGS], note):
            yield interrupted
    except Exception as error:
        if len(received) > 1:  # an import that is interrupted can raise anything
            raise KeyboardInterrupt from error
        raise
    if received and not absorb:
        signal.raise_signal(received[0])
