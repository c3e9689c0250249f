"""How many threads a run takes.

Threads wait for each other, so one that shares its core with another program holds them all up.
"""

import time
from typing import TypeVar

import psutil

from rainbow_envs.jit.threads import available_cores
from rainbow_training.runs.config import Config

T = TypeVar("T")

_MOST = 8  # networks of our presets' sizes have no work for more
_SECONDS_MEASURED = 0.4
_SLACK = 0.15  # of a core, that the system itself may take
_LONGEST_WAIT = 64  # seconds


class Threads:
    """With `auto`, a run takes the idle cores."""

    def __init__(self, config: Config, cores: int | None = None) -> None:
        self.count = self._most = config.threads if isinstance(config.threads, int) else 1
        #: torch's own threads round differently in different numbers, and the learner's do not.
        self.must_round_alike = not isinstance(config.threads, int) and config.steps is not None
        if not isinstance(config.threads, int):
            self._most = min(cores or available_cores(), _MOST)
        self._is_fixed = self.count == self._most
        self._last = _clocks()
        self._wait, self._no_more_until = 1.0, 0.0

    def adjusted(self) -> int:
        if self._is_fixed or (now := _clocks())[0] - self._last[0] < _SECONDS_MEASURED:
            return self.count
        seconds, free_seconds = (new - old for new, old in zip(now, self._last, strict=True))
        free, self._last = max(1, min(int(free_seconds / seconds + _SLACK), self._most)), now
        if free < self.count:  # runs that saw the same idle core must not all take it again
            self._wait = min(2 * self._wait, _LONGEST_WAIT)
            self._no_more_until = now[0] + self._wait
        if free < self.count or now[0] >= self._no_more_until:
            self.count = free
        return self.count


def of_own_cores(per_core: list[T]) -> list[T]:
    """The entries of the cores that this process may run on."""
    process = psutil.Process()
    own = process.cpu_affinity() if hasattr(process, "cpu_affinity") else range(len(per_core))
    return [each for number, each in enumerate(per_core) if number in own]


def _clocks() -> tuple[float, float]:
    """The time, and the seconds that this process's cores have spent on it or on nothing."""
    idle = sum(core.idle for core in of_own_cores(psutil.cpu_times(percpu=True)))
    return time.monotonic(), time.process_time() + idle
