"""Running functions as Ray tasks, which start again elsewhere if their worker dies."""

import os
import sys
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, TypeAlias

import rainbow_envs
from rainbow_agents.cluster.connecting import ClusterError, checked_address, connect
from rainbow_agents.cluster.surroundings import Surroundings, hooks_kept
from rainbow_agents.workers.packing import ONE_ACCELERATE_THREAD, pack, unpack
from rainbow_envs.support.errors import InputError, RainbowError, require_extra

RETRIES = 3

Reference: TypeAlias = Any  # Ray's ObjectRef


class Cluster(AbstractContextManager["Cluster"]):
    """A connection to a Ray cluster, for the length of a `with` block.

    Pass it to `RayRunner` or `tune`. The address is tried at once, and Ray starts on first use, so
    that no mistake waits for Ray.

    Args:
        address: `"local"`, `"auto"`, `"HOST:PORT"` or `"ray://HOST:PORT"`. If the program has
            already called `ray.init`, `"auto"` borrows that connection.
    """

    def __init__(self, address: str) -> None:
        require_extra("ray", "ray")
        self.address = checked_address(address)
        self._is_connected = False
        self._leaving = ExitStack()
        self._environment_at_start: dict[str, str] = {}
        self._remote_calls: dict[tuple[int, int], Any] = {}  # by a task's CPUs and GPUs

    def __exit__(self, *error: object) -> None:
        self._is_connected = False
        self._leaving.close()

    @property
    def _ray(self) -> Any:
        if not self._is_connected:
            self._connect()
        import ray

        return ray

    def _connect(self) -> None:
        self._leaving.enter_context(hooks_kept())
        import ray

        if not ray.is_initialized():
            self._environment_at_start = dict(os.environ)
            connect(self.address)
            self._leaving.callback(ray.shutdown)
        elif self.address != "auto":
            raise ClusterError("Ray is already connected; use that with the address auto")
        self._is_connected = True

    def places(self, cpus: int = 1, gpus: int = 0) -> int:
        """How many tasks of this size the cluster's nodes can run at once."""
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        needs = {"CPU": cpus, "GPU": gpus} if gpus else {"CPU": cpus}
        return sum(int(min(node.get(name, 0) // needs[name] for name in needs)) for node in nodes)

    def check_room(self, cpus: int = 1, gpus: int = 0) -> None:
        """Ray waits in silence for a task that fits no node, in case the cluster grows."""
        if not self.places(cpus, gpus):
            lack = f"no node has room for a task of {cpus} CPUs and {gpus} GPUs"
            if self.address == "local":
                raise ClusterError(f"{lack}; lower threads, or use the device cpu")
            print(f"So far {lack}. Waiting for one to join...", file=sys.stderr, flush=True)

    def share(self, value: object) -> Reference:
        """Store `value` and the house rules for tasks. They are sent once to each node.

        Later tasks get new workers, which hold no module or rule from earlier work.
        """
        try:
            packed = pack(value)  # as bytes, or Ray would hand each task the same read-only arrays
        except Exception as error:
            raise InputError(
                f"a policy cannot be sent to the cluster ({error}); have it open files and "
                "connections on its first call, or play it without Ray"
            ) from error
        self._remote_calls.clear()
        return self._ray.put(packed)

    def submit(
        self,
        function: Callable[..., object],
        shared: Reference,
        *arguments: object,
        cpus: int = 1,
        gpus: int = 0,
    ) -> Reference:
        """Start `function(a copy of what was shared, *arguments)`."""
        if (cpus, gpus) not in self._remote_calls:
            self._remote_calls[cpus, gpus] = self._remote_call(cpus, gpus)
        return self._remote_calls[cpus, gpus].remote(function, shared, *arguments)

    def _remote_call(self, cpus: int, gpus: int) -> Any:
        # Ray reuses a worker only for tasks with the same variables.
        variables = {"RAINBOW_WORK": uuid.uuid4().hex} | (
            ONE_ACCELERATE_THREAD if cpus == 1 else {}
        )
        # Ray frees a GPU after each task only if `num_gpus` is given here, not to `options`.
        remote = self._ray.remote(
            num_cpus=cpus, num_gpus=gpus, max_retries=RETRIES, runtime_env={"env_vars": variables}
        )
        version = rainbow_envs.__version__
        surroundings = (
            Surroundings.since(self._environment_at_start) if self.address == "local" else None
        )

        def call(function: Callable[..., object], packed: bytes, *arguments: object) -> Any:
            _check_version(version)
            if surroundings:
                surroundings.adopt()
            return function(unpack(packed), *arguments)

        return remote(call)

    def first_done(self, tasks: Sequence[Reference]) -> Reference:
        (done,), _ = self._ray.wait(list(tasks))
        return done

    def result(self, task: Reference) -> Any:
        """Wait for a task. Our own errors arrive as they would from a local call."""
        ray = self._ray
        try:
            return ray.get(task)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, RainbowError):
                raise error.cause from None
            reason = f"{type(error.cause).__name__}: {str(error.cause).strip()[-500:]}"
            raise ClusterError(
                f"a task failed on the cluster ({reason}). Every node needs rainbow-envs, with "
                "the extras and the packages that this command uses"
            ) from error
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.NodeDiedError) as error:
            raise ClusterError(
                f"a task's worker died {RETRIES + 1} times in a row; run it without Ray to see why"
            ) from error
        except (ray.exceptions.RayError, ConnectionError) as error:
            raise ClusterError(f"the cluster at {self.address} failed: {error}") from error

    def cancel(self, tasks: Iterable[Reference]) -> None:
        if self._is_connected and self._ray.is_initialized():
            for task in tasks:
                self._ray.cancel(task)


def _check_version(version: str) -> None:
    if version != rainbow_envs.__version__:
        raise ClusterError(
            f"a node has rainbow-envs {rainbow_envs.__version__} and this machine has {version}; "
            "install the same version on all of them"
        )
