"""Spreading matches over processes. A chunk's result never depends on who plays it."""

import copy
import math
import multiprocessing
import random
import sys
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from rich.console import Console
from rich.progress import Progress

from rainbow_agents.evaluation.matches import (
    Match,
    Outcome,
    merge_outcomes,
    play_chunk,
    play_in_any_thread,
)
from rainbow_agents.policies.text import TextPolicy
from rainbow_agents.workers.auditions import Auditions
from rainbow_agents.workers.packing import unpack
from rainbow_agents.workers.pool import Workers, spare_cores
from rainbow_envs.jit.compiling import clock_without_compiling
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import InputError

Task = tuple[Match, range]
#: Yields `play_chunk(*task)` for each task, in order.
Runner = Callable[[Sequence[Task]], Iterator[Outcome]]

_WORTH_SAVING = 5.0  # seconds, which is more than workers cost to start on a busy machine
_LONGEST_STRETCH = 8  # by which a busy machine is taken to lengthen work
_LEAST_SHARE = 0.7  # of the time that a thread must work, and not wait, for a second one to pay
_TASKS_AHEAD = 16  # for each worker


@dataclass(frozen=True)
class LocalRunner:
    """With `workers=None`, every core is used once the work proves long enough to repay it.

    Until then, our networks play on two threads.
    """

    workers: int | None = None

    def __post_init__(self) -> None:
        if self.workers is not None:
            object.__setattr__(self, "workers", whole_number(self.workers, "workers", 1, 1024))

    def __call__(self, tasks: Sequence[Task]) -> Iterator[Outcome]:
        count, is_chosen = self.workers or spare_cores(), self.workers is not None
        may_spread = count > 1 and not multiprocessing.current_process().daemon
        last_use = {code: n for n, (match, _) in enumerate(tasks) for code in match.users_code}
        pending: deque[Future[Outcome]] = deque()
        here, is_spreading = _PlayedHere(tasks), False
        with Workers(min(count, len(tasks) - 1)) as workers:
            auditions = Auditions(workers, waits=is_chosen)
            for index, (match, chunk) in enumerate(tasks):
                if is_spreading and auditions.have_passed(match) and here.has_compiled(match):
                    pending.append(workers.submit(_play_packed, workers.pack(match), chunk))
                elif may_spread and not is_chosen and not is_spreading and here.can_pair(index):
                    pending.append(here.begin_beside(match, chunk))
                else:
                    pending.append(_finished(outcome := here.play(match, chunk)))
                    is_spreading |= may_spread and (
                        is_chosen or here.saving(index, count) > _WORTH_SAVING
                    )
                    last = max(map(last_use.__getitem__, match.users_code), default=len(tasks) - 1)
                    if is_spreading and last > index:
                        auditions.hold(match, partial(_repeats, chunk, outcome.checksum))
                while pending and (pending[0].done() or len(pending) > _TASKS_AHEAD * count):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


def runner_or_workers(runner: Runner | None, workers: int | None) -> Runner:
    """For a function that takes either. Call it before any work."""
    if runner is not None and workers is not None:
        raise InputError("a runner decides who plays the games; leave out workers")
    return runner or LocalRunner(workers)


class _PlayedHere:
    """The chunks that this process has played, and what they say about those to come."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = tasks
        self._chunks_left = Counter(id(match) for match, _ in tasks)
        self._seconds: dict[int, list[float]] = defaultdict(list)  # by match
        self._quickest = math.inf
        self._compiled: set[object] = set()
        self._beside: Future[Outcome] | None = None
        self._is_crowded = False  # by the GIL, or by other programs

    def can_pair(self, index: int) -> bool:
        """Whether a second thread may play this task while this one plays the next."""
        matches = [match for match, _ in self._tasks[index : index + 2]]
        is_pair = len(matches) == 2 and matches[0] is matches[1]
        is_free = self._beside is None and not self._is_crowded
        return is_free and is_pair and matches[0].suits_threads

    def begin_beside(self, match: Match, chunk: range) -> Future[Outcome]:
        """A thread starts at once, unlike a worker. A third would only wait for the GIL."""
        self._chunks_left[id(match)] -= 1
        future: Future[Outcome] = Future()
        self._beside = future
        own = copy.deepcopy(match)  # since each policy has one generator

        def play() -> None:
            try:
                future.set_result(play_in_any_thread(own, chunk))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=play, daemon=True).start()  # so that Ctrl-C does not wait for it
        return future

    def play(self, match: Match, chunk: range) -> Outcome:
        worked, waited = time.thread_time(), clock_without_compiling()
        try:
            outcome = play_chunk(match, chunk)
        except Exception:
            self._finish_beside()  # whose chunk comes first, and so must its failure
            raise
        worked, waited = time.thread_time() - worked, clock_without_compiling() - waited
        # A busy machine does not make the work longer, but a policy may wait for a service.
        seconds = max(min(worked, waited), waited / _LONGEST_STRETCH)
        self._seconds[id(match)].append(seconds)
        self._quickest = min(self._quickest, seconds)
        self._chunks_left[id(match)] -= 1
        self._compiled |= _kinds_in(match)
        self._is_crowded |= self._beside is not None and worked < _LEAST_SHARE * waited
        self._finish_beside()
        return outcome

    def _finish_beside(self) -> None:
        if self._beside is not None:
            self._beside.result()
            self._beside = None

    def has_compiled(self, match: Match) -> bool:
        """Or else every worker would compile the same code at once."""
        return _kinds_in(match) <= self._compiled

    def saving(self, index: int, workers: int) -> float:
        """The seconds that workers would save after this task, if all before it were played here.

        Any one chunk may include loading a model, so the quicker of two or more sets the pace.
        """
        match, left = self._tasks[index][0], len(self._tasks) - index - 1
        quickest = self._quickest if index else 0.0
        pace = min(own) if len(own := self._seconds[id(match)]) > 1 else quickest
        work = left * quickest + self._chunks_left[id(match)] * (pace - quickest)
        audition = pace if match.users_code else 0.0
        return work - max(work / workers, pace) - audition


def _kinds_in(match: Match) -> set[object]:
    return {(match.spec, type(player.policy)) for player in match.players}


def _play_packed(packed: bytes, chunk: range) -> Outcome:
    return play_chunk(unpack(packed), chunk)


def _repeats(chunk: range, checksum: int, match: Match) -> bool:
    return play_chunk(match, chunk).checksum == checksum


def _finished(outcome: Outcome) -> Future[Outcome]:
    future: Future[Outcome] = Future()
    future.set_result(outcome)
    return future


def play_matches(matches: Sequence[Match], runner: Runner, progress: bool) -> list[Outcome]:
    chunks = [match.chunks() for match in matches]
    tasks = [(match, chunk) for match, own in zip(matches, chunks, strict=True) for chunk in own]
    console = Console(stderr=True)
    hidden = not (progress and console.is_terminal)
    bar = Progress(console=console, transient=True, disable=hidden, redirect_stdout=False)
    games = bar.add_task("Playing", total=sum(match.games for match in matches))

    def played() -> Generator[Outcome, None, None]:
        for outcome in runner(tasks):
            bar.advance(games, len(outcome.scores))
            yield outcome

    has_users_code = any(match.users_code for match in matches)
    settings = _for_users_code() if has_users_code else nullcontext()
    with settings, bar, closing(played()) as outcomes:
        totals = [merge_outcomes(islice(outcomes, len(own))) for own in chunks]
        next(outcomes, None)  # lets the runner end its workers in peace
    for match, total in zip(matches, totals, strict=True):
        for player, replies in zip(match.players, total.replies, strict=False):
            if isinstance(player.policy, TextPolicy):
                player.policy.replies += replies  # copies of it did the playing
    return totals


@contextmanager
def _for_users_code() -> Iterator[None]:
    """A policy may reseed the global generators, and a training loop would then repeat its draws.

    torch gets one thread, as in a worker. threadpoolctl's limit does not hold it.
    """
    with ExitStack() as restoring:
        restoring.callback(random.setstate, random.getstate())
        restoring.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch := sys.modules.get("torch"):
            restoring.callback(torch.set_rng_state, torch.get_rng_state())
            restoring.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield
