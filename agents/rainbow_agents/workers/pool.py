"""Worker processes that last for one evaluation.

A pool that outlived an evaluation would keep the modules, folder, environment and rules that it
started with.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, nullcontext
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor

from rainbow_agents.workers.packing import (
    ONE_ACCELERATE_THREAD,
    pack,
    pack_by_name,
    users_modules_by_value,
)
from rainbow_envs.jit.threads import available_cores
from rainbow_envs.support.errors import PolicyError

T = TypeVar("T")

_MOST_ON_WINDOWS = 60  # that one process can wait for
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_ONE_THREAD = dict.fromkeys(_THREAD_LIMITS, "1") | ONE_ACCELERATE_THREAD


def spare_cores() -> int:
    """One in another's worker, since the other cores are likely to be its siblings'."""
    return 1 if multiprocessing.parent_process() else available_cores()


class Workers(AbstractContextManager["Workers"]):
    """The processes start on first use, and end with the `with` block or with this process."""

    def __init__(self, count: int) -> None:
        self._count = min(count, _MOST_ON_WINDOWS) if sys.platform == "win32" else count
        self._pool: Any = None
        self._unfinished: set[Future[Any]] = set()
        self._packed: tuple[object, bytes] | None = None
        self._packed_by_value = True

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._pool is not None:
            while not all(task.running() or task.done() for task in self._unfinished):
                time.sleep(0.01)  # see `submit`
            is_unwanted = not all(task.done() for task in self._unfinished)
            self._pool.shutdown(kill_workers=error is not None or is_unwanted)
            for end in self._lifeline:
                end.close()
        if isinstance(error, BrokenProcessPool):
            message = f"a worker died; workers=1 plays in this process and shows why: {error}"
            raise PolicyError(message) from error

    def pack(self, value: object) -> bytes:
        """For tasks to `unpack`. The last value is remembered, since many tasks share each."""
        if self._packed is None or self._packed[0] is not value:
            try:
                self._packed, self._packed_by_value = (value, pack(value)), True
            except Exception:  # its module holds a lock or a file, and can still be imported
                self._packed, self._packed_by_value = (value, pack_by_name(value)), False
        return self._packed[1]

    def submit(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        if self._pool is None:
            self._start()
        # loky's queue holds two tasks a worker. Killing a pool with tasks outside it is an error.
        if len(self._unfinished) >= 2 * self._count:
            self._unfinished = wait(self._unfinished, return_when=FIRST_COMPLETED).not_done
        task: Future[T] = self._pool.submit(function, *arguments)
        self._unfinished.add(task)
        return task

    def _start(self) -> None:
        self._lifeline = multiprocessing.Pipe(duplex=False)
        arguments = self._lifeline[0], list(sys.path)
        self._pool = ProcessPoolExecutor(
            self._count, initializer=_settle_in, initargs=arguments, env=_ONE_THREAD
        )
        # The first task starts the processes, and each is handed the house rules as it starts.
        with users_modules_by_value() if self._packed_by_value else nullcontext():
            self.submit(os.getpid)


def _settle_in(lifeline: Connection, path: list[str]) -> None:
    sys.path[:] = path  # loky takes "" for the folder that the parent started in
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_leave_with_parent, args=(lifeline,), daemon=True).start()


def _leave_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent, so the wait ends only when the system closes the parent's end."""
    try:
        lifeline.poll(None)
    finally:
        os._exit(1)
