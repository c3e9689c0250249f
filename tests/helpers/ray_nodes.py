"""Real Ray nodes for tests and benchmarks, each in a process group of its own."""

import contextlib
import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(sys.executable).parent
HEAD = "127.0.0.1"
TOKEN = secrets.token_hex(32)
# `ray start`, except that it does not look for this machine's route to the internet.
RAY = """
from ray._private import ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda address=None: "127.0.0.1"
main()
"""


def free_port():
    with socket.create_server((HEAD, 0)) as server:
        return server.getsockname()[1]


class Nodes:
    """A head that runs no tasks. The folder `hidden` is empty on every node: no shared disk."""

    def __init__(self, hidden):
        self._hidden, self._processes = hidden, []
        os.environ["RAY_AUTH_TOKEN"] = TOKEN  # for the nodes, and for drivers
        # Ray's sockets live here, and their paths must be short.
        self._scratch = tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
        self._home = Path(self._scratch.name)
        # Given this file, the head does not ask the clouds' metadata addresses where it runs.
        (self._home / "ray_bootstrap_config.yaml").write_text("{}")
        self._port, self._client_port = free_port(), free_port()
        self.address = f"{HEAD}:{self._port}"
        self.client_address = f"ray://{HEAD}:{self._client_port}"

    def __enter__(self):
        try:
            self._start(
                "--head",
                f"--port={self._port}",
                f"--ray-client-server-port={self._client_port}",
                f"--temp-dir={self._home}",
                "--include-dashboard=false",
                "--disable-usage-stats",
                "--num-cpus=0",
            )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for process in self._processes[::-1]:
            self.kill(process)
        self._scratch.cleanup()

    def add(self, cpus):
        return self._start(f"--address={self.address}", f"--num-cpus={cpus}")

    def kill(self, process):
        """As a power cut would. Workers die with their node."""
        self._processes.remove(process)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def _start(self, *flags, tries=3):
        number = len(list(self._home.glob("*.log")))
        log = self._home / f"{number}.log"
        hide = f'mount -t tmpfs none {shlex.quote(str(self._hidden))} && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", hide, "node", sys.executable, "-c", RAY]
        command += ["start", "--block", "--object-store-memory=200000000"]
        command += ["--min-worker-port=0", "--max-worker-port=0"]
        environment = os.environ | {
            "GRPC_ENABLE_FORK_SUPPORT": "0",  # see docs/scaling.md
            "HOME": str(self._home),
            "PYTHONUNBUFFERED": "1",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # ray start would still report that reports are off
        }
        with log.open("w") as output:
            process = subprocess.Popen(
                [*command, *flags],
                cwd=self._home,
                env=environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._processes.append(process)
        wait_until(lambda: "block forever" in log.read_text() or process.poll() is not None)
        if process.poll() is None:
            return process
        self.kill(process)
        # Ray gives a node 15 s to come up, which a busy machine can miss.
        if tries == 1 or "timed out during startup" not in log.read_text():
            raise RuntimeError(log.read_text())
        return self._start(*flags, tries=tries - 1)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
