"""Workers are given a user's code only once they have shown that they play it alike."""

import logging
from concurrent.futures import Future

from rainbow_agents.evaluation.matches import Match, Outcome, play_chunk
from rainbow_agents.workers.packing import unpack
from rainbow_agents.workers.pool import Workers

HOW_TO_REPEAT = "A policy should take its randomness from seed(), and remember only in memory_size"


class Auditions:
    """Unless it `waits`, this process plays on while the workers start and are heard."""

    def __init__(self, workers: Workers, waits: bool) -> None:
        self._workers, self._waits = workers, waits
        self._are_ready = waits
        self._trusted: set[int] = set()
        self._kept_here: set[int] = set()
        self._under_way: tuple[Match, Future[str]] | None = None

    def have_passed(self, match: Match) -> bool:
        if self._under_way and (self._waits or self._under_way[1].done()):
            (heard, verdict), self._under_way = self._under_way, None
            self._judge(heard, verdict.result())
            self._are_ready = True
        return self._are_ready and match.users_code <= self._trusted

    def hold(self, match: Match, chunk: range, outcome: Outcome) -> None:
        """Have a worker load the match. For a user's code, it repeats the chunk just played."""
        if self.have_passed(match) or self._under_way or match.users_code & self._kept_here:
            return
        try:
            packed = self._workers.pack(match)
        except Exception as error:
            self._judge(match, f"it cannot be pickled ({error})")
        else:
            verdict = self._workers.submit(_why_unlike, packed, chunk, outcome.checksum)
            self._under_way = match, verdict

    def _judge(self, match: Match, problem: str) -> None:
        if problem:
            self._kept_here |= match.users_code - self._trusted
            logging.getLogger(__name__).warning(
                "Playing %s without workers, because %s.", match.title, problem
            )
        else:
            self._trusted |= match.users_code


def _why_unlike(packed: bytes, chunk: range, checksum: int) -> str:
    """Empty if this worker's copy of the match plays the same actions."""
    try:
        match = unpack(packed)
    except Exception as error:
        return f"a worker cannot load it ({type(error).__name__}: {error})"
    is_alike = not match.users_code or play_chunk(match, chunk).checksum == checksum
    return "" if is_alike else f"a worker's copy plays other moves. {HOW_TO_REPEAT}"
