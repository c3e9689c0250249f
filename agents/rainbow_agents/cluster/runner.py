"""Spreading matches over a cluster: one task for each chunk of games."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rainbow_agents.cluster.tasks import Cluster, Reference
from rainbow_agents.evaluation.matches import Outcome, play_chunk
from rainbow_agents.evaluation.running import Task

_TASKS_AHEAD = 4096  # keeps a thousand cores busy, and bounds the driver's memory


@dataclass(frozen=True)
class RayRunner:
    """The `runner` of `evaluate`, `cross_play` and `benchmark` that plays on a cluster."""

    cluster: Cluster

    def __call__(self, tasks: Sequence[Task]) -> Iterator[Outcome]:
        cluster = self.cluster
        matches = {id(match): match for match, _ in tasks}
        shared = {key: cluster.share(match) for key, match in matches.items()}
        cluster.check_room()
        pending: deque[Reference] = deque()
        try:
            for match, chunk in tasks:
                pending.append(cluster.submit(play_chunk, shared[id(match)], chunk))
                if len(pending) == _TASKS_AHEAD:
                    yield cluster.result(pending.popleft())
            while pending:
                yield cluster.result(pending.popleft())
        finally:
            cluster.cancel(pending)
