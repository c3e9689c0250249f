"""Running functions as Ray tasks, which start again elsewhere if their worker dies."""

import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeAlias

import rainbow_envs
from rainbow_agents.cluster.connecting import ClusterError, checked_address, connect
from rainbow_agents.cluster.packing import pack
from rainbow_envs.support.errors import RainbowError, require_extra

RETRIES = 3

Reference: TypeAlias = Any  # Ray's ObjectRef


class Cluster:
    """A connection for the length of a `with` block.

    The address is tried at once, and Ray starts on first use, so that no mistake waits for Ray.
    If the program has already called `ray.init`, the address `auto` borrows that connection.
    """

    def __init__(self, address: str) -> None:
        require_extra("ray", "ray")
        self.address = checked_address(address)
        self._remote_call: Any = None
        self._owns_connection = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._owns_connection:
            self._ray.shutdown()
        self._remote_call, self._owns_connection = None, False

    @property
    def _ray(self) -> Any:
        import ray

        if self._remote_call is None:
            if not ray.is_initialized():
                connect(self.address)
                self._owns_connection = True
            elif self.address != "auto":
                raise ClusterError("Ray is already connected; use that with the address auto")
            self._remote_call = ray.remote(max_retries=RETRIES)(_call)
        return ray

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
        """Store `value` for tasks. It is sent once to each node that needs it."""
        # As bytes, because Ray would hand each task the same read-only arrays.
        packed = pack(value)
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
        call = self._remote_call
        if (cpus, gpus) != (1, 0):
            call = call.options(num_cpus=cpus, num_gpus=gpus)
        return call.remote(rainbow_envs.__version__, function, shared, *arguments)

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
        if self._remote_call is not None and self._ray.is_initialized():
            for task in tasks:
                self._ray.cancel(task)


def _call(version: str, function: Callable[..., object], packed: bytes, *arguments: object) -> Any:
    if version != rainbow_envs.__version__:
        raise ClusterError(
            f"a node has rainbow-envs {rainbow_envs.__version__} and this machine has {version}; "
            "install the same version on all of them"
        )
    return function(pickle.loads(packed), *arguments)
