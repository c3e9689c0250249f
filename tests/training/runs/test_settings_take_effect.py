"""Every setting changes a run, or says that it would not."""

import pytest
import torch

from helpers.cli import refusal
from rainbow_agents.networks.tensors import read_tensors
from rainbow_agents.networks.weights import Network
from rainbow_envs import InputError
from rainbow_training import train, tune
from rainbow_training.runs import starting
from rainbow_training.runs.config import SETTINGS
from rainbow_training.runs.configuring import make_config

CELESTIAL = "celestial_rainbows_v0"
SIZES = {"num_envs": 8, "n_steps": 16, "batch_size": 64, "hidden": [8], "threads": 1, "steps": 384}
BASE = SIZES | {
    "evaluations": 1,
    "evaluation_games": 2,
    "options": {"max_cycles": 2, "num_powers": 0},
}
TEACHER = {"teacher": "greedy"}
#: A new value, and what it needs beside it.
CHANGES = {
    "steps": (512, {}),
    "seed": (1, {}),
    "players": ([3], {}),
    "mixed_options": (["hand_size=2"], {}),
    "mixed_share": (0.25, {"mixed_options": ["hand_size=2"]}),
    "teacher": ("greedy", {}),
    "teacher_share": (0.5, TEACHER),
    "teacher_coef": (3, TEACHER),
    "teacher_until": (0.9, TEACHER),
    "bonuses": ({"swap": 1}, {}),
    "shaping": (lambda steps: torch.ones_like(steps.reward), {}),
    "idle_cost": (0.05, {}),
    "truncation_cost": (5, {}),
    "others": (["random"], {}),
    "snapshots": (1, {}),
    "snapshot_steps": (100, {"snapshots": 1}),
    "evaluations": (3, {}),
    "evaluation_games": (12, {}),
    "temperature": (1, {}),
    "restless": (False, {}),
    "keep_checkpoints": (1, {}),
    "network": ("shared", {}),
    "critic": ("state", {}),
    "activation": ("tanh", {"network": "mlp"}),
    "recurrent": (True, {}),
    "state_size": (3, {"recurrent": True}),
    "hidden": ([9], {}),
    "skip_forced": (False, {}),
    "cpu_bfloat16": (True, {}),
    "optimizer": ("adam", {}),
    "ent_schedule": ("straight", {}),
    **{
        name: (value, {})
        for name, value in {"num_envs": 4, "n_steps": 8, "batch_size": 32, "n_epochs": 2}.items()
    },
    **dict.fromkeys(
        ("muon_ratio", "learning_rate", "final_learning_rate", "ent_coef", "final_ent_coef"),
        (0.02, {}),
    ),
    **dict.fromkeys(
        (
            "floor_coef",
            "gamma",
            "gae_lambda",
            "value_lambda",
            "clip_range",
            "vf_coef",
            "max_grad_norm",
        ),
        (0.002, {}),
    ),
}
#: Each has tests of its own, since it changes no weight, or none that repeats.
ELSEWHERE = {
    "minutes",
    "device",
    "threads",
    "memory_gb",
    "cuda_graphs",
    "bfloat16",
    "start",
    "checkpoint_seconds",
}


def test_each_setting_changes_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("rainbow_training.runs.curves.plot_curves", lambda *_: None)
    outcomes = {}

    def outcome(settings):
        if (key := repr(settings)) not in outcomes:
            run = train(CELESTIAL, tmp_path / str(len(outcomes)), **BASE | settings).path
            arrays, header = read_tensors(run / "checkpoint.safetensors")
            policy = Network.load(run / "policy.safetensors")
            outcomes[key] = (
                {name: array.tobytes() for name, array in arrays.items()},
                [row["high"] for row in header["run"]["history"]],
                (policy.temperature, policy.restless, (run / "checkpoints").exists()),
            )
        return outcomes[key]

    assert CHANGES.keys() | ELSEWHERE == SETTINGS.keys()
    assert outcome({}) == outcome({"seed": 0})
    ignored = [
        name
        for name, (value, needs) in CHANGES.items()
        if outcome(needs | {name: value}) == outcome(needs)
    ]
    assert ignored == []


@pytest.mark.parametrize(
    "settings",
    [
        {"state_size": 3},
        {"skip_forced": True, "recurrent": True},
        {"muon_ratio": 2, "optimizer": "adam"},
        {"snapshot_steps": 5},
        {"mixed_share": 0.1},
        {"karma_bonus_until": 0.5, "karma_bonus": 0},
        {"ent_schedule": "geometric", "final_ent_coef": 0},
        {"teacher_until": 50, "teacher": "greedy"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_setting_that_would_do_nothing_says_so(settings):
    with pytest.warns(UserWarning, match=f"{next(iter(settings))} (does nothing|hardly fades)"):
        make_config(CELESTIAL, "quick", None, settings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", CELESTIAL, "--set", "teacher_until=0.2"], "needs a teacher"),
        (["train", CELESTIAL, "--set", "teacher_coef=2"], "needs a teacher"),
        (["train", CELESTIAL, "--set", "network=a:B", "--set", "hidden=8"], "its own layers"),
        (["train", CELESTIAL, "--set", "network=mlp", "--set", "architecture=table"], "not both"),
        (["train", CELESTIAL, "--set", "overwrite=true"], "no key 'overwrite'"),
        (["tune", CELESTIAL, "--set", "preset=long"], "no key 'preset'"),
        (["tune", CELESTIAL, "--set", "trials=3"], "no key 'trials'"),
    ],
)
def test_the_commands_refuse_the_rest(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in refusal(*arguments)
    assert not list(tmp_path.iterdir())


def test_a_resumed_run_refuses_keys_that_are_not_its_own(folder):
    assert "no key 'progress'" in refusal("train", "--resume", folder.path, "--set=progress=true")
    edited = "value_lambda = 0.9\n" + folder.config.read_text("utf-8")
    folder.config.write_text(edited, "utf-8")
    with pytest.raises(InputError, match="the run has no value_lambda"):
        starting.resume(folder.path)


def test_a_study_holds_the_settings_that_it_was_given(tmp_path, race):
    study = tune("bunny-bop", tmp_path, trials=1, gamma=0.5, **race)
    assert not {"gamma", "n_steps", "batch_size"} & study.trials[0].params.keys()
    assert make_config("bunny-bop", "quick", tmp_path / "best.toml", {}).gamma == 0.5
