"""Many runs on this machine: side by side in workers, or one after another in this process."""

import itertools
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from loky import BrokenProcessPool

from rainbow_agents.workers.pool import Worker, lone_workers
from rainbow_envs.support.errors import RainbowError
from rainbow_envs.support.signals import deferring_signals
from rainbow_training.errors import in_brief
from rainbow_training.runs import in_worker
from rainbow_training.runs.cargo import Cargo
from rainbow_training.runs.config import Config
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.progress import Show, Status, progress_display
from rainbow_training.runs.room import cores_for, runs_at_once, threads_of
from rainbow_training.runs.starting import Session

if TYPE_CHECKING:
    from rainbow_training.runs.trainer import Trainer

T = TypeVar("T")

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Job(Generic[T]):
    """One run. `work` may be sent to a worker, and the two hooks are always called here."""

    name: str
    config: Config
    participants: Participants
    work: Callable[[Session], T]
    on_done: Callable[[T], None]
    on_begun: Callable[[], None] = lambda: None

    def order(self, cores: int = 1) -> in_worker.Order:
        return in_worker.Order(self.name, self.config, Cargo(self.participants), self.work, cores)


def run_jobs(
    jobs: Iterator[Job[Any]],
    like: Config,
    count: int,
    workers: int | None,
    report: Callable[[str], None],
    *,
    progress: bool = False,
    are_rivals: bool = False,
) -> None:
    """`count` of the jobs have training to do, each about as costly as `like`.

    A job is drawn only when there is a place for it. After an error none is, and those under way
    run to their end before it is raised. A signal has them all save, and then takes its course.

    Jobs of `minutes` get equal cores, to be comparable. Those of `steps` that `are_rivals` are done
    in the order drawn, so that what each knows of the others is repeatable.
    """
    is_ordered = are_rivals and like.steps is not None
    places = itertools.repeat(0) if like.minutes else itertools.count()
    with deferring_signals() as interrupted, progress_display(progress) as show:
        if (at_once := runs_at_once(like, count, workers)) > 1:
            jobs = itertools.chain([first := next(jobs)], jobs)
            with lone_workers(at_once, threads_of(like)) as crew:
                problem, has_gpu = _get_ready(crew, first)
                if interrupted.is_set():
                    raise KeyboardInterrupt
                if not problem:
                    while has_gpu and workers is None and len(crew) > 1:
                        crew.pop().close()
                    _announce(like, count, len(crew), has_gpu, report)
                    driver = _Driver(crew, interrupted, show, report)
                    cores = (cores_for(place, count, len(crew)) for place in places)
                    driver.run(zip(jobs, cores, strict=False), is_ordered)
                    return
            warnings.warn(f"training without workers, because {problem}", stacklevel=1)
        for job in jobs:
            _run_here(job, interrupted, show)
            if interrupted.is_set():
                break


def _run_here(job: Job[Any], interrupted: threading.Event, show: Show) -> None:
    def should_stop(trainer: "Trainer") -> bool:
        show(job.name, Status.of(trainer))
        return interrupted.is_set()

    session = Session(job.config, job.participants, False, should_stop, on_begun=job.on_begun)
    with _blaming(job):
        result = job.work(session)
    show(job.name, None)
    job.on_done(result)


@contextmanager
def _blaming(job: Job[Any]) -> Iterator[None]:
    try:
        yield
    except BrokenProcessPool as error:
        raise RainbowError(
            f"{job.name}: its worker died, perhaps for lack of memory; go on with fewer workers"
        ) from error
    except RainbowError as error:
        error.args = (f"{job.name}: {error}",)
        raise
    except Exception as error:
        error.add_note(f"This was in {job.name}.")
        raise


def _get_ready(crew: list[Worker], job: Job[Any]) -> tuple[str, bool]:
    """Why workers cannot do the job, if they cannot, and whether they would train on a GPU."""
    try:
        tasks = [worker.submit(in_worker.get_ready, worker.pack(job.order())) for worker in crew]
        return "", any([task.result() for task in tasks])  # noqa: C419 (all must be ready)
    except Exception as error:
        return f"the run cannot be sent to one ({in_brief(error)})", False


def _announce(
    like: Config, count: int, at_once: int, has_gpu: bool, report: Callable[[str], None]
) -> None:
    if at_once > 1:
        cores = like.threads if isinstance(like.threads, int) else cores_for(0, count, at_once)
        room = "on one GPU" if has_gpu else f"with {cores} core{'s' * (cores > 1)} each"
        caveat = ". A run that has the machine to itself may learn more in the same minutes"
        report(f"Training {at_once} of {count} at a time, {room}{caveat if like.minutes else ''}")


class _Driver:
    """Hands out jobs, and passes on what their workers say."""

    def __init__(
        self,
        crew: list[Worker],
        interrupted: threading.Event,
        show: Show,
        report: Callable[[str], None],
    ) -> None:
        self._free, self._interrupted, self._show, self._report = [*crew], interrupted, show, report
        self._running: dict[Future[Any], tuple[Job[Any], Worker]] = {}  # the oldest first
        self._errors: list[BaseException] = []
        self._warned: set[str] = set()

    def run(self, jobs: Iterator[tuple[Job[Any], int]], is_ordered: bool) -> None:
        """Each job comes with the cores that it may take."""
        while True:
            with self._keeping_errors():
                self._fill(jobs)
            if not self._running:
                break
            awaited = [*self._running][: 1 if is_ordered else None]
            ended = wait(awaited, _POLL_SECONDS, FIRST_COMPLETED).done
            for job, worker in self._running.values():
                if self._interrupted.is_set():
                    worker.ask_to_stop()
                for message in worker.messages():
                    with self._keeping_errors():
                        self._hear(job, message)
            if ended:
                with self._keeping_errors():
                    self._collect(ended.pop())
        if self._errors:
            raise self._errors[0]

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._errors.append(error)

    def _fill(self, jobs: Iterator[tuple[Job[Any], int]]) -> None:
        if not self._errors and not self._interrupted.is_set():
            for job, cores in itertools.islice(jobs, len(self._free)):
                worker = self._free.pop()
                with _blaming(job):
                    task = worker.submit(in_worker.carry_out, worker.pack(job.order(cores)))
                self._running[task] = job, worker

    def _hear(self, job: Job[Any], message: object) -> None:
        if isinstance(message, Status):
            self._show(job.name, message)
        elif not isinstance(message, in_worker.Warned):
            job.on_begun()
        elif message.text not in self._warned:
            self._warned.add(message.text)
            warnings.warn_explicit(*message)

    def _collect(self, task: Future[Any]) -> None:
        job, worker = self._running.pop(task)
        self._free.append(worker)
        self._show(job.name, None)
        if isinstance(stopped := task.exception(), KeyboardInterrupt):
            self._errors.append(stopped)  # before it had anything to keep
            return
        if task.exception() and self._running and not self._errors:
            self._report(f"{job.name} failed. The runs under way go on, and no more will begin")
        with _blaming(job):
            result = task.result()
        job.on_done(result)
