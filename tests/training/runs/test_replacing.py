"""Nothing is deleted or replaced until its successor is sound, and only what a run wrote."""

import contextvars
import pickle
import random
import signal
from pathlib import Path

import numpy as np
import optuna
import pytest
import threadpoolctl
import torch

from helpers.cli import rainbow
from rainbow_agents.networks.tensors import read_tensors
from rainbow_envs import InputError, RainbowError
from rainbow_envs.support.signals import deferring_signals
from rainbow_training import load_model, resume, train, tune
from rainbow_training.runs import cluster, starting
from rainbow_training.runs.configuring import make_config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.trainer import Trainer

pytestmark = pytest.mark.usefixtures("blank_plots")


def contents(path):
    files = (file for file in path.rglob("*") if file.is_file() and file.name != ".lock")
    return {file: file.read_bytes() for file in files}


def before_update(monkeypatch, act):
    """`act(trainer)` runs before each update."""
    update = Trainer._update
    monkeypatch.setattr(Trainer, "_update", lambda trainer: (act(trainer), update(trainer)))


def press_ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


def as_flags(race):
    flags = [f"--set={name}={value}" for name, value in race.items() if name != "options"]
    return flags + [f"--option={name}={value}" for name, value in race["options"].items()]


@pytest.mark.parametrize(
    "mistake",
    [
        {"device": "meta"},
        {"n_steps": 65_536, "num_envs": 128, "memory_gb": 1},
        {"others": ["math:floor"]},
        {"learning_rate": 1, "hidden": [256] * 8, "steps": 100_000},
    ],
    ids=["device", "memory", "partner", "divergence"],
)
def test_a_new_run_that_fails_leaves_the_old_one_whole(folder, race, mistake):
    before = contents(folder.path)
    with pytest.raises(RainbowError):
        train("bunny-bop", folder.path, overwrite=True, **race | mistake)
    assert contents(folder.path) == before


def test_an_early_ctrl_c_or_a_failed_move_leaves_the_old_run_whole(folder, race, monkeypatch):
    before, rename = contents(folder.path), Path.replace

    def deny_new_about(source, target):
        if target == folder.about and source.name != "old":
            raise PermissionError(13, "Access is denied")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", deny_new_about)
    with pytest.raises(InputError, match="Access is denied"):
        train("bunny-bop", folder.path, overwrite=True, **race)
    before_update(monkeypatch, press_ctrl_c)
    with pytest.raises(KeyboardInterrupt), pytest.warns(UserWarning, match="keeps its run"):
        train("bunny-bop", folder.path, overwrite=True, **race)
    assert contents(folder.path) == before


def test_a_run_that_moves_in_halfway_learns_the_same_and_spares_others(folder, race, monkeypatch):
    wanted, old_logs = read_tensors(folder.checkpoint)[0], contents(folder.tensorboard)
    (folder.tensorboard / "other").mkdir()
    others = [folder.tensorboard / name for name in ("other/notes", "events.out.tfevents.1.mine")]
    for file in others:
        file.write_bytes(b"mine")
    scratches = []
    before_update(
        monkeypatch, lambda trainer: scratches.append(any(folder.path.glob(".*.partial")))
    )
    monkeypatch.setattr(starting, "PROBATION_SECONDS", 1e-9)
    train("bunny-bop", folder.path, overwrite=True, **race)
    assert scratches == [1, 0]
    found = read_tensors(folder.checkpoint)[0]
    assert all(np.array_equal(found[name], wanted[name]) for name in wanted)
    assert all(file.exists() for file in others)
    assert len(folder.logs()) == 2
    assert not old_logs.keys() & folder.logs()


def test_files_that_only_have_a_runs_names_are_kept(tmp_path, race):
    (tmp_path / "config.toml").write_bytes(b"gamma = 0.5  # mine")
    with pytest.raises(InputError, match="in the way of a run"):
        train("bunny-bop", tmp_path, **race)
    with pytest.warns(UserWarning, match=r"kept as config\.kept-1\.toml"):
        train("bunny-bop", tmp_path, config=tmp_path / "config.toml", overwrite=True, **race)
    assert (tmp_path / "config.kept-1.toml").read_bytes() == b"gamma = 0.5  # mine"
    assert RunFolder(tmp_path).read_config().gamma == 0.5


def test_a_second_ctrl_c_stops_a_run_that_hangs(folder, monkeypatch):
    before_update(monkeypatch, lambda trainer: (press_ctrl_c(), press_ctrl_c(), pytest.fail("on")))
    with pytest.raises(KeyboardInterrupt):
        resume(folder.path, steps=2048)
    assert load_model(folder.path).num_timesteps == 1024


def test_a_second_ctrl_c_is_not_mistaken_for_an_error():
    def import_slowly():
        try:
            press_ctrl_c(), press_ctrl_c()
        except KeyboardInterrupt:
            raise RuntimeError("as from a class whose creation was interrupted") from None

    with pytest.raises(KeyboardInterrupt), deferring_signals():
        import_slowly()


@pytest.mark.usefixtures("two_blas_threads")
def test_the_process_is_as_the_caller_left_it(tmp_path, race):
    def state():
        return pickle.dumps(
            [
                *(random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()),
                *(torch.get_num_threads(), torch.get_float32_matmul_precision()),
                [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
                [id(signal.getsignal(number)) for number in (signal.SIGINT, signal.SIGTERM)],
                optuna.logging.get_verbosity(),
            ]
        )

    champion = ["--minutes", 0.001, "--games-per-thread", 2]
    for use in (
        lambda: train("bunny-bop", tmp_path / "run", **race | {"threads": 2}),
        lambda: load_model(tmp_path / "run"),
        lambda: tune("bunny-bop", tmp_path / "study", trials=1, **race),
        lambda: rainbow("train-champion", "celestial-rainbows", tmp_path / "w", *champion),
    ):
        before = state()
        use()
        assert state() == before
    assert (tmp_path / "w").exists()


@pytest.mark.parametrize("way", ["resume", "repeat", "resume an overwrite"])
def test_one_command_finishes_an_interrupted_set_of_seeds(tmp_path, race, monkeypatch, way):
    out = tmp_path / "my seeds"
    command = ["train", "bunny-bop", "--seeds", 3, "--out", out, *as_flags(race)]
    if way == "resume an overwrite":
        train("bunny-bop", out / "seed-2", **race | {"seed": 2, "steps": 512})
        assert "already holds a run" in rainbow(*command).err
        assert not (out / "seed-0").exists()
        command.append("--overwrite")
    with monkeypatch.context() as patch:
        before_update(patch, lambda trainer: trainer.config.seed == 1 and press_ctrl_c())
        assert f"Resume with: rainbow train --resume '{out}'" in rainbow(*command).out
    first = (out / "seed-0/checkpoint.safetensors").read_bytes()
    ran = rainbow(*command if way == "repeat" else ["train", "--resume", out])
    assert ran.out.count("1,024 steps") == 3, ran.err
    assert (out / "seed-0/checkpoint.safetensors").read_bytes() == first
    deals = {read_tensors(file)[1]["run"]["held_out"] for file in out.glob("*/checkpoint.*")}
    assert len(deals) == 3
    assert "already holds a run" in rainbow(*command[: 6 + len(as_flags(race))]).err


class OtherSystem:
    """A cluster in this process, whose nodes have another kind of Path and none of our files."""

    def __init__(self, on_arrival=lambda: None):
        self.on_arrival = on_arrival

    def share(self, value):
        return pickle.dumps(value)

    def submit(self, function, shared, *arguments, **size):
        return lambda: function(pickle.loads(shared), *arguments)

    def result(self, task):
        self.on_arrival()
        packed = pickle.dumps(contextvars.copy_context().run(task))  # which notes its driver
        assert b"pathlib" not in packed
        return pickle.loads(packed)

    def first_done(self, tasks):
        return tasks[0]

    def places(self, **size):
        return 1

    check_room = places

    def cancel(self, tasks):
        pass


def test_a_clusters_run_replaces_the_old_one_only_when_it_arrives(folder, race):
    config, before = make_config("bunny-bop", "quick", None, race | {"steps": 512}), []
    nodes = OtherSystem(lambda: before.append(folder.read_config().steps))
    (run,) = cluster.start_seeds(nodes, config, 1, folder.path, overwrite=True)
    assert before == [1024]
    assert (run.path, run.steps, load_model(folder.path).num_timesteps) == (folder.path, 512, 512)
    assert len(folder.logs()) == 1


def test_a_clusters_nodes_need_no_partners_file(celestial_run, tiny, tmp_path):
    partner = tmp_path / "partner"
    partner.write_bytes(RunFolder(celestial_run.path).policy.read_bytes())
    settings = tiny | {"steps": 512, "others": [str(partner)], "options": {"num_players": 3}}
    config = make_config("celestial-rainbows", "quick", None, settings)
    nodes = OtherSystem(lambda: partner.unlink(missing_ok=True))
    assert all(run.finished for run in cluster.start_seeds(nodes, config, 2, tmp_path / "out"))
