"""Evaluation on one and two Ray nodes of one core each, against one process.

PYTHONPATH=tests .ci/offline .venv-ecosystem/bin/python tests/benchmarks/scaling.py
"""

import pickle
import socket
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from helpers.ray_nodes import Nodes
from rainbow_agents.cluster import Cluster, RayRunner
from rainbow_agents.evaluation.evaluate import matches_of, players_from
from rainbow_agents.evaluation.matches import play_chunk
from rainbow_agents.evaluation.runners import LocalRunner
from rainbow_agents.workers.packing import pack
from rainbow_envs.core.catalog import find_game

GAMES = {"champion": 160, "greedy": 20_000}  # of Celestial Rainbows, with four players
REPEATS = 3
EMPTY_TASKS = 1000


class Cost(NamedTuple):
    """Of one task."""

    seconds: float
    driver_seconds: float
    wire_bytes: float


def loopback_bytes():
    lines = Path("/proc/net/dev").read_text().splitlines()
    return next(int(line.split(":")[1].split()[0]) for line in lines if "lo:" in line)


def counters():
    return time.perf_counter(), time.process_time(), loopback_bytes()


def cost_of(runner, tasks):
    list(runner(tasks[:4]))  # starts workers, and loads compiled code
    rows = []
    for _ in range(REPEATS):
        before = counters()
        list(runner(tasks))
        rows.append([(b - a) / len(tasks) for a, b in zip(before, counters(), strict=True)])
    print("  ms a task, each repeat:", *(f"{row[0] * 1e3:.1f}" for row in rows), flush=True)
    return Cost(*map(statistics.median, zip(*rows, strict=True)))


def tasks_for(policy, games):
    spec = find_game("celestial-rainbows")
    options = spec.options_type.from_dict({})
    (match,) = matches_of(
        spec, options, players_from(policy, spec, options), None, games, "scaling"
    )
    return [(match, chunk) for chunk in match.chunks()]


def empty_tasks_a_second(cluster):
    shared, began = cluster.share(None), time.perf_counter()
    for task in [cluster.submit(bool, shared) for _ in range(EMPTY_TASKS)]:
        cluster.result(task)
    return EMPTY_TASKS / (time.perf_counter() - began)


def main():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this under .ci/offline"
    work = {policy: tasks_for(policy, games) for policy, games in GAMES.items()}
    alone = {}
    for policy, tasks in work.items():
        alone[policy] = cost_of(LocalRunner(1), tasks)
        print(
            f"{policy}: {len(tasks)} tasks of {len(tasks[0][1])} games, "
            f"{alone[policy].seconds * 1e3:.1f} ms each in one process; "
            f"{len(pack(tasks[0][0])):,} bytes to each node, "
            f"{len(pickle.dumps(play_chunk(*tasks[0]))):,} in each result"
        )
    with (
        tempfile.TemporaryDirectory() as hidden,
        Nodes(hidden) as nodes,
        Cluster(nodes.address) as cluster,
    ):
        for workers in (1, 2):
            nodes.add(cpus=1)
            for policy, tasks in work.items():
                cost = cost_of(RayRunner(cluster), tasks)
                print(
                    f"{policy} on {workers}: {len(tasks[0][1]) / cost.seconds:,.1f} games/s, "
                    f"efficiency {alone[policy].seconds / cost.seconds / workers:.0%}; a task "
                    f"takes {cost.driver_seconds * 1e3:.2f} ms of the driver's CPU "
                    f"and {cost.wire_bytes:,.0f} bytes on the wire"
                )
        print(f"{empty_tasks_a_second(cluster):,.0f} empty tasks/s")


if __name__ == "__main__":
    main()
