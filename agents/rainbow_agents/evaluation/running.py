"""Spreading matches over processes. A chunk's result never depends on who plays it."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from joblib import Parallel, delayed
from joblib.externals.loky.process_executor import BrokenProcessPool
from rich.console import Console
from rich.progress import Progress

from rainbow_agents.evaluation.matches import Match, Outcome, joined, play_chunk
from rainbow_envs.jit.threads import available_cores
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import PolicyError

Task = tuple[Match, range]
#: Yields `play_chunk(*task)` for each task, in order.
Runner = Callable[[Sequence[Task]], Iterator[Outcome]]

_WORTH_STARTING_WORKERS = 6.0  # seconds of work left


@dataclass(frozen=True)
class LocalRunner:
    """With `workers=None`, every core is used once the work proves long enough to repay it."""

    workers: int | None = None

    def __call__(self, tasks: Sequence[Task]) -> Iterator[Outcome]:
        is_chosen = self.workers is not None
        workers = whole_number(self.workers, "workers", 1, 1024) if is_chosen else available_cores()
        done = 0
        while done < len(tasks):
            started = time.monotonic()
            yield play_chunk(*tasks[done])  # here first, so that workers find the code compiled
            done += 1
            seconds_left = (time.monotonic() - started) * (len(tasks) - done)
            is_long = done > 1 and seconds_left > _WORTH_STARTING_WORKERS
            if workers > 1 and (is_chosen or is_long):
                break
        try:
            jobs = (delayed(play_chunk)(*task) for task in tasks[done:])
            for outcome in Parallel(workers, return_as="generator")(jobs) if tasks[done:] else ():
                yield outcome
                done += 1
        except pickle.PicklingError:  # a policy that cannot travel is played here
            yield from (play_chunk(*task) for task in tasks[done:])
        except BrokenProcessPool as error:
            message = f"a worker died; workers=1 plays in this process and shows why: {error}"
            raise PolicyError(message) from error


def play_matches(matches: Sequence[Match], runner: Runner, progress: bool) -> list[Outcome]:
    chunks = [match.chunks() for match in matches]
    tasks = [(match, chunk) for match, own in zip(matches, chunks, strict=True) for chunk in own]
    console, outcomes = Console(stderr=True), []
    hidden = not (progress and console.is_terminal)
    with Progress(console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        games = bar.add_task("Playing", total=sum(match.games for match in matches))
        for outcome in runner(tasks):
            outcomes.append(outcome)
            bar.advance(games, len(outcome.scores))
    remaining = iter(outcomes)
    return [joined([next(remaining) for _ in own]) for own in chunks]
