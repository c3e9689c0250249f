"""How many runs this machine has room for at once."""

import math
import multiprocessing
import warnings
from contextlib import suppress
from pathlib import Path

import psutil

from rainbow_agents.workers.pool import spare_cores
from rainbow_envs.jit.threads import available_cores
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import InputError
from rainbow_training.runs.config import Config
from rainbow_training.runs.limits import check_size
from rainbow_training.runs.setting_values import AUTO
from rainbow_training.runs.threads import of_own_cores

_WORTH_SAVING = 15.0  # seconds; each worker takes about 5 to import torch
_STEPS_A_SECOND = 50_000  # of a quick preset on one core, roughly
_WORKER_BYTES = 1 << 30  # torch, the compiler and the games, with some to spare
_SECONDS_MEASURED = 0.3
_SLACK = 0.25  # of a core, that the system itself may take
_MEMORY_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # cgroups v2 and v1


def checked_workers(workers: int | None, has_cluster: bool) -> int | None:
    if workers is not None and has_cluster:
        raise InputError("Ray uses the whole cluster; leave out workers")
    return None if workers is None else whole_number(workers, "workers", 1, 1024)


def runs_at_once(config: Config, count: int, workers: int | None) -> int:
    """Of `count` runs like `config`. Unless `workers` says, each has its own cores and memory."""
    if multiprocessing.current_process().daemon:  # which may have no children
        return 1
    threads = threads_of(config)
    if workers is not None:
        at_once = max(1, min(workers, count))
        if at_once > 1 and config.minutes and at_once * threads > (idle := idle_cores()):
            warnings.warn(
                f"the runs need {at_once * threads} cores and this machine has {idle} idle, so "
                "each will learn less in its minutes; lower workers, or give steps",
                stacklevel=1,
            )
        return at_once
    if count < 2 or config.device not in ("cpu", AUTO):
        return 1

    def if_it_pays(at_once: int) -> int:
        seconds = config.steps / _STEPS_A_SECOND if config.steps else 60 * (config.minutes or 0)
        saving = seconds * (count - math.ceil(count / max(at_once, 1)))
        return at_once if saving > _WORTH_SAVING else 1

    in_memory = free_bytes() // (_WORKER_BYTES + check_size(config))
    most = if_it_pays(min(count, spare_cores() // threads, in_memory))
    return if_it_pays(min(most, idle_cores() // threads)) if most > 1 else 1


def threads_of(config: Config) -> int:
    """The cores that a run needs. With `auto` it has one, since its siblings fill the others."""
    return config.threads if isinstance(config.threads, int) else 1


def cores_for(place: int, count: int, at_once: int) -> int:
    """What `auto` may take in the run at this place of `count`. The last few have more to share."""
    last_few = count % at_once or at_once
    return max(1, available_cores() // (last_few if place >= count - last_few else at_once))


def idle_cores() -> int:
    """Of those that this process may use."""
    loads = of_own_cores(psutil.cpu_percent(_SECONDS_MEASURED, percpu=True))
    idle = sum(1 - load / 100 for load in loads)
    return min(int(idle + _SLACK), available_cores())


def free_bytes(root: Path = Path("/")) -> int:
    """Within the limit of a container or a scheduler's job, which psutil does not see."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text("utf-8").splitlines():
            _, kind, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents) if kind in _MEMORY_LIMITS else ():
                with suppress(OSError, ValueError):  # no limit here
                    file = root / "sys/fs/cgroup" / kind / folder / _MEMORY_LIMITS[kind]
                    limits.append(int(file.read_bytes()))
    return min(limits)
