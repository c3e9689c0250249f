"""Seeds and trials in workers. Only one test has them import torch; the rest give them less to do.

Workers cannot import this file, so what they run is defined inside each test.
"""

import json
import os
import shutil
import subprocess
import sys
import time
import warnings

import pytest
import torch

from helpers.cli import rainbow, refusal
from helpers.training import trainer_for
from rainbow_agents.networks.tensors import read_tensors
from rainbow_envs import InputError, RainbowError
from rainbow_training import tune
from rainbow_training.runs import in_worker, room
from rainbow_training.runs.configuring import make_config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.jobs import Job, run_jobs
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.starting import Session
from rainbow_training.torch_modules.global_state import borrowed_globals
from rainbow_training.tuning import search
from rainbow_training.tuning.trials import Verdict

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

MINE = """
import os, time, warnings
from pathlib import Path

def last_legal(observations, masks):
    return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)

calls = []

def shaping(steps):
    warnings.warn("mind the shaping")
    calls.append(None)
    if Path("hold").exists() and len(calls) == 2:
        Path(f"held-{os.getpid()}").touch()
        while Path("hold").exists():
            time.sleep(0.01)
        time.sleep(1)  # for the driver to pass the signal on
    return steps.reward * 0 + 0.01
"""


def config_of(**settings):
    return make_config("bunny-bop", "quick", None, settings)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("settings", "count", "machine", "at_once"),
    [
        ({}, 20, {}, 8),
        ({}, 3, {}, 3),
        ({"threads": 3}, 20, {}, 2),
        ({"steps": 2_000_000}, 2, {}, 2),
        ({"steps": 20_000}, 8, {}, 1),
        ({"minutes": 0.1}, 2, {}, 1),
        ({"device": "cuda"}, 20, {}, 1),
        ({}, 20, {"idle_cores": 5}, 5),
        ({}, 20, {"idle_cores": 0}, 1),
        ({}, 20, {"spare_cores": 1}, 1),
        ({}, 20, {"free_bytes": 5 << 30}, 4),
        ({"num_envs": 65_536, "n_steps": 64, "memory_gb": 99}, 20, {"free_bytes": 5 << 30}, 1),
    ],
)
def test_the_default_gives_each_run_its_own_cores_and_memory(
    monkeypatch, settings, count, machine, at_once
):
    for name, value in ({"spare_cores": 8, "idle_cores": 8, "free_bytes": 2**40} | machine).items():
        monkeypatch.setattr(room, name, lambda value=value: value)
    assert room.runs_at_once(config_of(**settings), count, None) == at_once


def test_runs_of_minutes_never_share_a_core_in_silence(monkeypatch):
    monkeypatch.setattr(room, "idle_cores", lambda: 2)
    with warnings.catch_warnings(action="error"):
        assert room.runs_at_once(config_of(steps=1), 9, 3) == 3
        assert room.runs_at_once(config_of(minutes=1), 2, 3) == 2
        in_worker._warn_if_crowded("seed-0", 60, 57)
        with pytest.raises(UserWarning, match="need 3 cores and this machine has 2 idle"):
            room.runs_at_once(config_of(minutes=1), 9, 3)
        with pytest.raises(UserWarning, match="seed-0 had only 50% of a core"):
            in_worker._warn_if_crowded("seed-0", 60, 30)


def test_the_last_runs_may_take_the_cores_that_are_left(monkeypatch):
    monkeypatch.setattr(room, "available_cores", lambda: 8)
    assert [room.cores_for(place, 6, 4) for place in range(6)] == [2, 2, 2, 2, 4, 4]


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_containers_memory_limit_counts(tmp_path, line, file):
    files = {"proc/self/cgroup": f"1:cpu:/\n{line}\n", "sys/fs/cgroup/memory.max": "max\n"}
    for name, text in (files | {f"sys/fs/cgroup/{file}": "4096\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert room.free_bytes(tmp_path) == 4096 < room.free_bytes(tmp_path / "another system")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train bunny-bop --workers 2", "--workers is for --seeds"),
        ("train bunny-bop --seeds 2 --workers 0", "workers must be"),
        ("train bunny-bop --seeds 2 --workers 2 --ray-address local", "leave out workers"),
        ("tune bunny-bop --workers 2 --ray-address local", "leave out workers"),
    ],
)
def test_workers_that_could_do_nothing_are_refused(tmp_path, words, message):
    assert message in refusal(*words.split(), "--out", tmp_path / "out")
    assert not list(tmp_path.iterdir())


@posix_only
def test_a_stopped_set_saves_every_seed_and_each_is_the_run_it_would_be_alone(
    tmp_path, race, race_run, monkeypatch
):
    (tmp_path / "side_by_side.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("rainbow_training.cli.train.FINAL_GAMES", 4)
    settings = race | {"steps": 2048, "device": "cpu", "others": "side_by_side:last_legal"}
    settings |= {"shaping": "side_by_side:shaping"}
    words = ["train", "bunny-bop", "--seeds=3", "--workers=2", "--out=set", "--overwrite"]
    words += [f"--set={name}={value}" for name, value in settings.items() if name != "options"]
    words += [f"--option={name}={value}" for name, value in race["options"].items()]

    half_way = Session.of(config_of(**settings, seed=1), False, lambda t: t.state.steps >= 1024)
    with pytest.warns(UserWarning, match="mind the shaping"):
        half_way.begin(RunFolder(tmp_path / "alone"), overwrite=False)
    shutil.copytree(race_run.path, "set/seed-2")

    (tmp_path / "hold").touch()
    command = [sys.executable, "-m", "rainbow_training.main", *words]
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as driver:
        try:
            wait_until(lambda: len([*tmp_path.glob("held-*")]) == 2 or driver.poll() is not None)
        finally:
            driver.terminate()
            (tmp_path / "hold").unlink()
        out, err = driver.communicate(timeout=300)
    assert driver.returncode == 0, err
    assert out.count("1,024 steps") == 2
    assert "Resume with: rainbow train --resume set" in out
    assert err.count("warning: mind the shaping") == 1
    assert "50% seed-1: 1,024 steps" in err
    assert RunFolder(tmp_path / "set/seed-1").read_about()["command"].startswith("rainbow train")
    assert json.loads((tmp_path / "set/seeds.json").read_text())["to_replace"] == [2]
    first, second, alone = (
        {
            k: v.tobytes()
            for k, v in read_tensors(tmp_path / run / "checkpoint.safetensors")[0].items()
        }
        for run in ("set/seed-0", "set/seed-1", "alone")
    )
    assert first != second == alone
    resumed = rainbow("train", "--resume", "set")
    assert resumed.out.count("2,048 steps") == 3, resumed.err


@pytest.fixture
def run_all():
    """Runs each `work` as a job in two workers, and adds what they return or report to `heard`."""
    config = config_of(steps=1, device="cpu", others=[], snapshots=1)

    def run(heard, *works):
        participants = Participants.of(config)
        jobs = (
            Job(f"job {number}", config, participants, work, heard.append)
            for number, work in enumerate(works)
        )
        run_jobs(jobs, config, len(works), 2, heard.append)

    return run


@pytest.mark.parametrize("failure", ["it is wrong", "its worker died"])
def test_a_failure_is_one_line_and_the_runs_under_way_end_in_peace(run_all, tmp_path, failure):
    def fail(session):
        if failure == "its worker died":
            os._exit(1)
        raise InputError(failure)

    def outlast(session):
        while not (tmp_path / "failed").exists():
            time.sleep(0.01)
        return "outlasted"

    class Heard(list):
        def append(self, line):
            super().append(line)
            if "job 0 failed" in line:
                (tmp_path / "failed").touch()

    with pytest.raises(RainbowError, match=f"^job 0: {failure}[^\n]*$"):
        run_all(heard := Heard(), fail, outlast, lambda session: "begun too late")
    assert heard[2:] == ["outlasted"]


def test_what_cannot_be_sent_to_a_worker_is_trained_here(run_all):
    with open(os.devnull, "w") as file, pytest.warns(UserWarning, match="without workers"):  # noqa: PTH123
        run_all(heard := [], *2 * [lambda session: file.flush() or os.getpid()])
    assert heard == [os.getpid()] * 2


def test_a_study_of_steps_does_not_depend_on_which_trial_ends_first(tmp_path, race, monkeypatch):
    def stand_in(pruner, earlier, session):
        time.sleep(0.3 * (len(earlier) % 2))  # so that the next trial overtakes this one
        return Verdict(0.5, f"saw {[trial.number for trial in earlier]}"), {1: 0.25}

    monkeypatch.setattr(search, "run_against", stand_in)
    study = tune("bunny-bop", tmp_path, trials=6, workers=2, device="cpu", **race)
    for trial in study.trials:
        assert trial.user_attrs["verdict"] == f"saw {[*range(trial.number - 1)]}"
        assert (trial.value, trial.intermediate_values) == (0.5, {1: 0.25})
    assert len(study.trials) == 6


def test_a_seed_begins_with_a_workers_weights_whatever_threads_this_process_has(tmp_path):
    def first_weights(threads):
        with borrowed_globals("cpu"):
            torch.set_num_threads(threads)
            trainer = trainer_for("bunny-bop", tmp_path, hidden=[128, 128], num_envs=2)
        return [weights.tolist() for weights in trainer.model.policy.parameters()]

    assert first_weights(2) == first_weights(1)
