"""Damage to any file of a run is noticed, and costs no more than what it destroyed."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from helpers.cli import rainbow, refusal
from rainbow_agents.networks.tensors import read_tensors, write_tensors
from rainbow_agents.networks.weights import Network
from rainbow_envs import InputError
from rainbow_training import load_model, plot_curves, resume, train
from rainbow_training.errors import DivergedError
from rainbow_training.runs import limits
from rainbow_training.runs.folder import RunFolder


def test_a_config_cut_at_any_line_is_refused(folder):
    lines = folder.config.read_bytes().splitlines(keepends=True)
    for kept in range(len(lines)):
        folder.config.write_bytes(b"".join(lines[:kept]))
        with pytest.raises(InputError, match=r"config\.toml"):
            resume(folder.path)


@pytest.mark.parametrize("use", [resume, load_model, lambda run: plot_curves([run], run / "p")])
def test_a_changed_setting_is_named(folder, use):
    folder.config.write_bytes(folder.config.read_bytes().replace(b"gamma = 0.97", b"gamma = 0.17"))
    with pytest.raises(InputError, match=r"the run has gamma = 0\.97"):
        use(folder.path)


def test_a_lost_checkpoint_is_refused_but_a_run_that_never_began_starts(folder):
    for file in folder.checkpoint, folder.history:
        file.unlink()
        with pytest.raises(InputError, match=r"checkpoint\.safetensors is missing"):
            resume(folder.path)
    folder.policy.unlink()
    assert resume(folder.path).finished


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("optimizer/0/exp_avg", np.zeros(3, np.float32), "optimizer/0/exp_avg must be"),
        ("optimizer/1/exp_avg_sq", None, "optimizer/1/exp_avg_sq must be"),
        ("optimizer/1/step", np.zeros((), np.float32), "is damaged"),
        ("snapshot/0/0.bias", np.zeros(3, np.float32), "snapshot/0/0.bias must be"),
        ("policy/action_net.bias", np.full(6, np.nan, np.float32), "diverged"),
    ],
)
def test_a_wrong_tensor_is_refused_before_anything_is_changed(folder, name, array, message):
    arrays, header = read_tensors(folder.checkpoint)
    arrays = {key: value for key, value in (arrays | {name: array}).items() if value is not None}
    write_tensors(folder.checkpoint, arrays, header)
    with pytest.raises(InputError, match=message):
        resume(folder.path, steps=2048)
    assert folder.read_config().steps == 1024


@pytest.mark.parametrize("harm", ["cut", "deleted", "no score"])
def test_a_run_resumes_from_its_checkpoint_without_its_policy(folder, harm):
    network = Network.load(folder.policy)
    network.notes = {}
    network.save(folder.policy)
    if harm == "cut":
        os.truncate(folder.policy, 500)
    elif harm == "deleted":
        folder.policy.unlink()
    with pytest.warns(UserWarning, match="The next evaluation saves a new policy"):
        run = resume(folder.path, steps=1536)
    assert Network.load(folder.policy).notes["score"] == run.best_score
    assert folder.read_history()["steps"] == [512, 1024, 1536]


def test_a_resumed_runs_policy_still_names_the_command_that_began_it(folder, monkeypatch):
    folder.policy.unlink()
    monkeypatch.setattr("sys.argv", ["carry_on.py"])
    with pytest.warns(UserWarning, match="The next evaluation saves a new policy"):
        resume(folder.path, steps=1536)
    commands = Network.load(folder.policy).notes["commands"]
    assert commands == [folder.read_about()["command"], "carry_on.py"]


def test_damage_to_the_lesser_files_is_named_and_stops_nothing(folder):
    plot_curves([folder.path], folder.path / "before.png")
    folder.history.write_bytes(b"".join(folder.history.read_bytes().splitlines(True)[:-1]))
    with pytest.warns(UserWarning, match=r"evaluations\.csv is damaged"):
        plot_curves([folder.path], folder.path / "after.png")
    assert (folder.path / "after.png").read_bytes() == (folder.path / "before.png").read_bytes()
    folder.history.write_bytes(bytes(100))
    assert "resuming the run rewrites it" in refusal("plot", folder.path)
    about = json.loads(folder.about.read_bytes())
    os.truncate(folder.about, 20)
    with pytest.warns(UserWarning, match=r"run\.json is damaged"):
        resume(folder.path)
    assert folder.read_history()["steps"] == [512, 1024]
    folder.about.write_bytes(json.dumps(about | {"version": 99}).encode())
    assert "upgrade rainbow-envs" in refusal("train", "--resume", folder.path)


def test_a_checkpoint_over_the_limit_of_weights_files_resumes(folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", folder.policy.stat().st_size)
    assert folder.checkpoint.stat().st_size > 3 * limits.MAX_BYTES
    assert resume(folder.path, steps=1536).finished


def test_divergence_keeps_the_last_finite_checkpoint(tmp_path, tiny):
    settings = tiny | {"learning_rate": 1, "hidden": [256] * 8, "checkpoint_seconds": 0}
    with pytest.raises(DivergedError, match="training diverged"):
        train("celestial-rainbows", tmp_path, steps=100_000, **settings)
    assert load_model(tmp_path).num_timesteps < 100_000  # reading refuses what is not finite


def test_a_seed_with_no_evaluation_is_left_out_of_a_plot(folder):
    unborn = RunFolder(folder.path.with_name("unborn"))
    unborn.create(config := folder.read_config(), folder.participants(config))
    with pytest.warns(UserWarning, match="unborn has no evaluation yet"):
        plot_curves([folder.path.parent], image := folder.path / "both.png")
    assert image.exists()
    assert "no evaluation yet" in refusal("plot", unborn.path)


def test_truncated_games_are_shown_beside_every_score(tmp_path, race, capsys):
    settings = race | {"options": race["options"] | {"max_cycles": 2}}
    folder = RunFolder(train("bunny-bop", tmp_path, progress=True, **settings).path)
    assert "(100% truncated)" in capsys.readouterr().err
    assert folder.read_history()["truncated"] == [1, 1]
    assert Network.load(folder.policy).notes["truncated"] == 1


@pytest.mark.filterwarnings("ignore:.*the plot is from the checkpoint")
@pytest.mark.parametrize("name", ["evaluations.csv", "curves.png"])
def test_a_file_held_open_as_on_windows_ends_no_run(folder, race, monkeypatch, name):
    def denying(real):
        def call(*paths, **more):
            if folder.path / name in map(Path, paths):
                raise PermissionError(13, "Access is denied")
            return real(*paths, **more)

        return call

    for function in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, function, denying(getattr(os, function)))
    with pytest.warns(UserWarning, match=f"{name} is out of date"):
        assert resume(folder.path, steps=1536).finished
    with pytest.warns(UserWarning, match=f"{name} is out of date"):
        assert train("bunny-bop", folder.path, overwrite=True, **race).steps == 1024
    assert rainbow("plot", folder.path, "--out", folder.path / "other.png").code == 0
