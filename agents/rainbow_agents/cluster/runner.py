"""Spreading matches over a cluster: one task for each chunk of games."""

import logging
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rainbow_agents.cluster.tasks import Cluster, Reference
from rainbow_agents.evaluation.matches import Match, Outcome, play_chunk
from rainbow_agents.evaluation.runners import Task
from rainbow_agents.workers.auditions import HOW_TO_REPEAT

_TASKS_AHEAD = 4096  # keeps a thousand cores busy, and bounds the driver's memory
_UNREPEATABLE = (
    "The figures for %s may differ from a local run's: it plays other moves the second time, "
    f"and each task on Ray starts from a new copy. {HOW_TO_REPEAT}."
)


@dataclass(frozen=True)
class RayRunner:
    """The `runner` of `evaluate`, `cross_play` and `benchmark` that plays on a Ray cluster.

    Attributes:
        cluster: The open `Cluster` to play on.
    """

    cluster: Cluster

    def __call__(self, tasks: Sequence[Task]) -> Iterator[Outcome]:
        cluster = self.cluster
        matches = {id(match): match for match, _ in tasks}
        shared = {key: cluster.share(match) for key, match in matches.items()}
        cluster.check_room()
        pending: deque[Reference] = deque()
        checks: dict[int, Reference] = {}
        try:
            for match, chunk in _first_of_users_code(tasks):
                checks[id(match)] = cluster.submit(_repeats_itself, shared[id(match)], chunk)
            for match, chunk in tasks:
                pending.append(cluster.submit(play_chunk, shared[id(match)], chunk))
                if len(pending) == _TASKS_AHEAD:
                    yield cluster.result(pending.popleft())
            while pending:
                yield cluster.result(pending.popleft())
            for key, check in checks.items():
                if not cluster.result(check):
                    logging.getLogger(__name__).warning(_UNREPEATABLE, matches[key].title)
        finally:
            cluster.cancel([*pending, *checks.values()])


def _first_of_users_code(tasks: Sequence[Task]) -> Iterator[Task]:
    """The first task of each piece of a user's code that plays in more than one."""
    uses = Counter(code for match, _ in tasks for code in match.users_code)
    for match, chunk in tasks:
        if max((uses.pop(code, 0) for code in match.users_code), default=0) > 1:
            yield match, chunk


def _repeats_itself(match: Match, chunk: range) -> bool:
    return play_chunk(match, chunk).checksum == play_chunk(match, chunk).checksum
