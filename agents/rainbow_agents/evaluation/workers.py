"""Worker processes that last for one evaluation, and are trusted only once they play alike.

A pool that outlived an evaluation would keep the modules, folder, environment and rules that it
started with.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import Future
from contextlib import nullcontext
from multiprocessing.connection import Connection
from typing import Any, Self

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from rainbow_agents.evaluation.matches import Match, Outcome, play_chunk
from rainbow_agents.packing import (
    ONE_ACCELERATE_THREAD,
    pack,
    pack_by_name,
    unpack,
    users_modules_by_value,
)
from rainbow_envs.support.errors import PolicyError

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_ONE_THREAD = dict.fromkeys(_THREAD_LIMITS, "1") | ONE_ACCELERATE_THREAD

HOW_TO_REPEAT = "A policy should take its randomness from seed(), and remember only in memory_size"


class Workers:
    """The processes start on first use, and end with the `with` block or with this process."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: Any = None
        self._trusted: set[int] = set()
        self._kept_here: set[int] = set()
        self._packed: tuple[Match, bytes] | None = None
        self._packed_by_value = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=error is not None)
            for end in self._lifeline:
                end.close()
        if isinstance(error, BrokenProcessPool):
            message = f"a worker died; workers=1 plays in this process and shows why: {error}"
            raise PolicyError(message) from error

    def can_play(self, match: Match) -> bool:
        return match.users_code <= self._trusted

    def submit(self, match: Match, chunk: range) -> Future[Outcome]:
        packed = self._pack(match)
        future: Future[Outcome] = self._started().submit(_play, packed, chunk)
        return future

    def audition(self, match: Match, chunk: range, outcome: Outcome) -> None:
        """Trust workers with a user's code if one repeats the chunk that was just played here."""
        if self.can_play(match) or match.users_code & self._kept_here:
            return
        try:
            packed = self._pack(match)
        except Exception as error:
            problem = f"it cannot be pickled ({error})"
        else:
            problem = self._started().submit(_why_unlike, packed, chunk, outcome.checksum).result()
        if problem:
            self._kept_here |= match.users_code - self._trusted
            logging.getLogger(__name__).warning(
                "Playing %s without workers, because %s.", match.title, problem
            )
        else:
            self._trusted |= match.users_code

    def _pack(self, match: Match) -> bytes:
        if self._packed is None or self._packed[0] is not match:
            try:
                self._packed, self._packed_by_value = (match, pack(match)), True
            except Exception:  # its module holds a lock or a file, and can still be imported
                self._packed, self._packed_by_value = (match, pack_by_name(match)), False
        return self._packed[1]

    def _started(self) -> Any:
        if self._pool is None:
            self._lifeline = multiprocessing.Pipe(duplex=False)
            arguments = self._lifeline[0], list(sys.path)
            self._pool = ProcessPoolExecutor(
                self._count, initializer=_settle_in, initargs=arguments, env=_ONE_THREAD
            )
            # Each process is handed the house rules as it starts, which the first task brings on.
            with users_modules_by_value() if self._packed_by_value else nullcontext():
                self._pool.submit(os.getpid)
        return self._pool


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


def _play(packed: bytes, chunk: range) -> Outcome:
    return play_chunk(unpack(packed), chunk)


def _why_unlike(packed: bytes, chunk: range, checksum: int) -> str:
    """Empty if this worker's copy of the match plays the same actions."""
    try:
        match = unpack(packed)
    except Exception as error:
        return f"a worker cannot load it ({type(error).__name__}: {error})"
    is_alike = play_chunk(match, chunk).checksum == checksum
    return "" if is_alike else f"a worker's copy plays other moves. {HOW_TO_REPEAT}"
