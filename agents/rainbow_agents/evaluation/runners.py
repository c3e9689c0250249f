"""Spreading matches over processes. A chunk's result never depends on who plays it."""

import multiprocessing
import random
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice

import numpy as np
from rich.console import Console
from rich.progress import Progress

from rainbow_agents.evaluation.auditions import Auditions
from rainbow_agents.evaluation.matches import Match, Outcome, joined, play_chunk
from rainbow_agents.policies.text import TextPolicy
from rainbow_agents.workers.packing import unpack
from rainbow_agents.workers.pool import Workers
from rainbow_envs.jit.threads import available_cores
from rainbow_envs.support.checks import whole_number

Task = tuple[Match, range]
#: Yields `play_chunk(*task)` for each task, in order.
Runner = Callable[[Sequence[Task]], Iterator[Outcome]]

_WORTH_STARTING_WORKERS = 6.0  # seconds of work left
_TASKS_AHEAD = 16  # for each worker


@dataclass(frozen=True)
class LocalRunner:
    """With `workers=None`, every core is used once the work proves long enough to repay it."""

    workers: int | None = None

    def __call__(self, tasks: Sequence[Task]) -> Iterator[Outcome]:
        is_chosen = self.workers is not None
        count = whole_number(self.workers, "workers", 1, 1024) if is_chosen else available_cores()
        may_spread = count > 1 and not multiprocessing.current_process().daemon
        last_use = {code: n for n, (match, _) in enumerate(tasks) for code in match.users_code}
        pending: deque[Future[Outcome]] = deque()
        is_spreading = False  # play starts here, so that workers find the code compiled
        with Workers(min(count, len(tasks) - 1)) as workers:
            auditions = Auditions(workers)
            for index, (match, chunk) in enumerate(tasks):
                if is_spreading and auditions.have_passed(match):
                    pending.append(workers.submit(_play_packed, workers.pack(match), chunk))
                else:
                    started, outcome = time.monotonic(), play_chunk(match, chunk)
                    seconds_left = (time.monotonic() - started) * (len(tasks) - index - 1)
                    is_long = index > 0 and seconds_left > _WORTH_STARTING_WORKERS
                    is_spreading |= may_spread and (is_chosen or is_long)
                    if is_spreading and any(last_use[code] > index for code in match.users_code):
                        auditions.hold(match, chunk, outcome)
                    pending.append(_finished(outcome))
                while pending and (pending[0].done() or len(pending) > _TASKS_AHEAD * count):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


def _play_packed(packed: bytes, chunk: range) -> Outcome:
    return play_chunk(unpack(packed), chunk)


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
    generators = _global_generators_kept() if has_users_code else nullcontext()
    with generators, bar, closing(played()) as outcomes:
        totals = [joined(islice(outcomes, len(own))) for own in chunks]
        next(outcomes, None)  # lets the runner end its workers in peace
    for match, total in zip(matches, totals, strict=True):
        for player, replies in zip(match.players, total.replies, strict=False):
            if isinstance(player.policy, TextPolicy):
                player.policy.replies += replies  # copies of it did the playing
    return totals


@contextmanager
def _global_generators_kept() -> Iterator[None]:
    """A policy may reseed them, and a training loop around us would then repeat its draws."""
    with ExitStack() as restoring:
        restoring.callback(random.setstate, random.getstate())
        restoring.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch := sys.modules.get("torch"):
            restoring.callback(torch.set_rng_state, torch.get_rng_state())
        yield
