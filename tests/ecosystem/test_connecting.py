"""A private Ray stays on this machine, and a cluster that cannot be reached says so quickly."""

import json
import os
import socket
import subprocess
import time
from unittest import mock

import pytest

from helpers.envs import run_python
from helpers.ray_nodes import BIN, HEAD, free_port
from rainbow_agents.cluster.connecting import ClusterError, connect

EVALUATE = ["evaluate", "bunny-bop", "random", "--against=random", "--games=1000", "--json"]
# Loaded by every Python process that Ray starts. It notes them, and refuses to let them call out.
WATCHER = """
import os, sys

def note(line):
    with open(os.environ["NOTES"], "a") as file:
        file.write(line + "\\n")

def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        where = arguments[1] if event == "socket.connect" else arguments
        host = str(where[0]) if isinstance(where, tuple) else "localhost"
        if host not in ("localhost", "::1", "None") and not host.startswith("127."):
            note("outside " + host)
            raise OSError("refused by the test")

note("started " + " ".join(sys.orig_argv[:3]).replace("\\n", " "))
sys.addaudithook(watch)
"""


def rainbow(*words, **environment):
    return subprocess.run(
        [BIN / "rainbow", *words],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )


def test_local_gives_the_same_numbers_and_calls_no_one(tmp_path, monkeypatch):
    for setting in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        monkeypatch.delenv(setting, raising=False)  # the command itself must see to these
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    notes = tmp_path / "notes"
    done = rainbow(*EVALUATE, "--ray-address=local", PYTHONPATH=str(tmp_path), NOTES=str(notes))
    assert done.returncode == 0, done.stderr
    there, here = (json.loads(run.stdout)["results"][0] for run in (done, rainbow(*EVALUATE)))
    assert (there["mean"], there["ci95"]) == (here["mean"], here["ci95"])
    assert "default_worker.py" in notes.read_text()
    assert "dashboard.py" not in notes.read_text()
    assert "outside" not in notes.read_text()
    assert "external connectivity" not in done.stderr


TWO_EVALUATIONS = """
import os, pathlib, signal, sys
from rainbow_agents import evaluate
from rainbow_agents.cluster import Cluster, RayRunner

def obedient(observations, masks):
    import orders  # by name, so from the worker's own path
    assert os.environ["VECLIB_MAXIMUM_THREADS"] == "1"
    assert orders.WORD == os.environ["WORD"] == pathlib.Path.cwd().name
    return masks.argmax(axis=1)

home, hooks = pathlib.Path(sys.argv[1]), (signal.getsignal(signal.SIGTERM), sys.excepthook)
with Cluster("local") as cluster:
    for word in ("one", "two"):
        (home / word).mkdir()
        (home / word / "orders.py").write_text(f"WORD = {word!r}")
        os.chdir(home / word)
        sys.path.insert(0, str(home / word))
        os.environ["WORD"] = word
        evaluate("bunny-bop", obedient, games=4, max_cycles=2, runner=RayRunner(cluster))
assert hooks == (signal.getsignal(signal.SIGTERM), sys.excepthook)
"""


def test_local_workers_follow_the_driver_and_leave_its_hooks_alone(tmp_path):
    run_python("-c", TWO_EVALUATIONS, str(tmp_path))


def refusal(address, *words):
    began = time.monotonic()
    done = rainbow(*(words or EVALUATE), "--ray-address", address)
    assert time.monotonic() - began < 30
    assert (done.returncode, done.stdout) == (1, "")
    assert f"error: cannot reach a Ray cluster at {address}" in done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.mark.parametrize("scheme", ["", "ray://"])
def test_a_closed_port_is_reported_within_30_seconds(scheme):
    assert "refused" in refusal(f"{scheme}{HEAD}:{free_port()}")


def test_so_is_a_port_that_never_answers():
    with socket.create_server((HEAD, 0)) as server:
        assert "no answer" in refusal(f"{HEAD}:{server.getsockname()[1]}")


def test_an_unreachable_cluster_leaves_no_run_behind(tmp_path):
    refusal(f"{HEAD}:{free_port()}", "train", "bunny-bop", "--seeds=2", f"--out={tmp_path}/runs")
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*EVALUATE, "--ray-address=head"], "HOST:PORT"),
        ([*EVALUATE, "--ray-address=local", "--workers=2"], "leave out --workers"),
        (["train", "--resume=run", "--ray-address=local"], "leave out --ray-address"),
    ],
)
def test_mistakes_are_named(words, message):
    done = rainbow(*words)
    assert done.returncode == 2
    assert message in done.stderr


def test_joining_is_tried_again_only_if_the_heads_client_server_crashed():
    crash = RuntimeError("Starting Ray client server failed. See ray_client_server_23000.err")
    with mock.patch("ray.init", side_effect=[crash, None]) as init:
        connect(f"ray://{HEAD}:1")
    assert init.call_count == 2
    for error, tries in (crash, 3), (RuntimeError("Version mismatch"), 1):
        with (
            mock.patch("ray.init", side_effect=error) as init,
            pytest.raises(ClusterError, match="cannot join"),
        ):
            connect(f"ray://{HEAD}:1")
        assert init.call_count == tries


def test_without_the_flag_ray_is_not_imported():
    code = f"""if True:
        import sys
        from rainbow_training import main, tuning
        main.app({EVALUATE}, standalone_mode=False)
        assert "ray" not in sys.modules
    """
    run_python("-c", code)
