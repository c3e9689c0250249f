"""Workers are given a user's code only once they have shown that they play it alike."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from rainbow_agents.workers.packing import unpack
from rainbow_agents.workers.pool import Workers

HOW_TO_REPEAT = "A policy should take its randomness from seed(), and remember only in memory_size"


class Work(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def users_code(self) -> set[int]: ...


class Auditions:
    """Unless it `waits`, this process plays on while the workers start and are heard."""

    def __init__(self, workers: Workers, waits: bool) -> None:
        self._workers, self._waits = workers, waits
        self._are_ready = waits
        self._trusted: set[int] = set()
        self._kept_here: set[int] = set()
        self._under_way: tuple[Work, Future[str]] | None = None

    def have_passed(self, work: Work) -> bool:
        if self._under_way and (self._waits or self._under_way[1].done()):
            (heard, verdict), self._under_way = self._under_way, None
            self._judge(heard, verdict.result())
            self._are_ready = True
        return self._are_ready and work.users_code <= self._trusted

    def hold(self, work: Work, plays_alike: Callable[[Any], bool]) -> None:
        """Have a worker load a copy of the work, and try it if it holds a user's code."""
        if self.have_passed(work) or self._under_way or work.users_code & self._kept_here:
            return
        try:
            packed = self._workers.pack(work)
        except Exception as error:
            self._judge(work, f"it cannot be pickled ({error})")
        else:
            self._under_way = work, self._workers.submit(_why_unlike, packed, plays_alike)

    def _judge(self, work: Work, problem: str) -> None:
        if problem:
            self._kept_here |= work.users_code - self._trusted
            logging.getLogger(__name__).warning(
                "Playing %s without workers, because %s.", work.title, problem
            )
        else:
            self._trusted |= work.users_code


def _why_unlike(packed: bytes, plays_alike: Callable[[Any], bool]) -> str:
    """Empty if nothing is wrong with this worker's copy."""
    try:
        work = unpack(packed)
    except Exception as error:
        return f"a worker cannot load it ({type(error).__name__}: {error})"
    is_alike = not work.users_code or plays_alike(work)
    return "" if is_alike else f"a worker's copy plays other moves. {HOW_TO_REPEAT}"
