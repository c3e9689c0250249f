"""Real processes and real signals. They are forked from one server, to import torch only once."""

import multiprocessing
import os
import random
import signal
import sys
import time

import pytest

from rainbow_agents.networks.tensors import read_tensors
from rainbow_training import resume, train

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def steps_saved(path):
    file = path / "checkpoint.safetensors"
    return read_tensors(file)[1]["run"]["steps"] if file.exists() else 0


def started(function, *arguments, **settings):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["rainbow_training.runs.trainer", "rainbow_training.runs.curves", "torch._dynamo"]
    )
    process = context.Process(target=function, args=arguments, kwargs=settings, daemon=True)
    process.start()
    return process


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.is_alive()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_ten_kills_at_random_moments_each_leave_a_run_that_resumes(tmp_path, tiny):
    rng, steps = random.Random(0), 0
    settings = tiny | {"minutes": 60, "checkpoint_seconds": 0, "snapshot_steps": 1000}
    process = started(train, "bunny-bop", tmp_path, **settings)
    for _ in range(10):
        wait_until(lambda steps=steps: steps_saved(tmp_path) > steps, process)
        time.sleep(rng.uniform(0, 0.1))
        process.kill()
        process.join()
        steps = steps_saved(tmp_path)
        process = started(resume, tmp_path)
    wait_until(lambda: steps_saved(tmp_path) > steps, process)
    process.kill()
    process.join()
    assert resume(tmp_path, steps=steps).finished


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_then_takes_its_course(tmp_path, tiny, number):
    settings = tiny | {"minutes": 60, "evaluations": 10_000, "checkpoint_seconds": 30}
    process = started(train, "celestial-rainbows", tmp_path, **settings)
    wait_until((tmp_path / "policy.safetensors").exists, process)
    os.kill(process.pid, number)
    process.join(120)
    assert process.exitcode == (1 if number == signal.SIGINT else -number)  # 1: KeyboardInterrupt
    assert steps_saved(tmp_path) > 0
    assert (tmp_path / "curves.png").exists()
