"""Worker processes that last for one evaluation, or for one set of runs.

A pool that outlived its work would keep the modules, folder, environment and rules that it
started with.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import cloudpickle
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
_NEVER_REPLACED = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}  # loky takes importing torch for a leak

_line_to_parent: Any = None  # in the process of a `Worker`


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
        self._environment = _ONE_THREAD | _NEVER_REPLACED
        self._far_end: Connection | None = None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(kill=error is not None)
        if isinstance(error, BrokenProcessPool):
            message = f"a worker died; workers=1 plays in this process and shows why: {error}"
            raise PolicyError(message) from error

    def close(self, kill: bool = False) -> None:
        """Workers that still have a task are killed in any case."""
        if self._pool is not None:
            while not all(task.running() or task.done() for task in self._unfinished):
                time.sleep(0.01)  # see `submit`
            is_unwanted = not all(task.done() for task in self._unfinished)
            self._pool.shutdown(kill_workers=kill or is_unwanted)
            self._pool = None
            for end in self._lifeline:
                end.close()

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
        arguments = self._lifeline[0], list(sys.path), self._far_end
        self._pool = ProcessPoolExecutor(
            self._count, initializer=_settle_in, initargs=arguments, env=self._environment
        )
        # The first task starts the processes, and each is handed the house rules as it starts.
        with users_modules_by_value() if self._packed_by_value else nullcontext():
            self.submit(os.getpid)


class Worker(Workers):
    """One process for long tasks, which it can talk about. If it dies, no other does."""

    def __init__(self, threads: int) -> None:
        super().__init__(1)
        self._line, self._far_end = multiprocessing.Pipe()
        self._is_asked_to_stop = False
        self._environment = dict.fromkeys(_ONE_THREAD, str(threads)) | _NEVER_REPLACED

    def messages(self) -> Iterator[Any]:
        """What its tasks have given `tell_parent` since the last call."""
        while self._line.poll():
            yield self._line.recv()

    def ask_to_stop(self) -> None:
        if not self._is_asked_to_stop:
            self._is_asked_to_stop = True
            self._line.send(None)


@contextmanager
def lone_workers(count: int, threads: int) -> Iterator[list[Worker]]:
    workers = [Worker(threads) for _ in range(count)]
    try:
        yield workers
    finally:
        with ThreadPoolExecutor(count) as closing:  # with torch, each takes a second to end
            list(closing.map(Worker.close, workers))


def tell_parent(message: object) -> None:
    """In a `Worker`'s task."""
    _line_to_parent.send_bytes(cloudpickle.dumps(message))


def is_asked_to_stop() -> bool:
    """In a `Worker`'s task."""
    return bool(_line_to_parent.poll())


def _settle_in(lifeline: Connection, path: list[str], line: Connection | None) -> None:
    global _line_to_parent
    _line_to_parent = line
    sys.path[:] = path  # loky takes "" for the folder that the parent started in
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_leave_with_parent, args=(lifeline,), daemon=True).start()


def _leave_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent, so the wait ends only when the system closes the parent's end."""
    try:
        lifeline.poll(None)
    finally:
        os._exit(1)
