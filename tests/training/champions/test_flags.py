"""Every flag of `rainbow train-champion` takes effect, or is refused before the work."""

import itertools
from types import SimpleNamespace

import pytest
import torch
import typer

from helpers.cli import rainbow, refusal
from rainbow_agents.networks.weights import Network
from rainbow_training.champions.celestial_rainbows_v0 import champion
from rainbow_training.champions.fitting import seeded
from rainbow_training.cli.train_champion import train_champion

COMMANDS = typer.main.get_command(train_champion).commands
#: By command, the flags of a tiny run, and then another value for each flag.
FLAGS = {
    "bunny-bop": ({"games": [10]}, {"games": [20], "seed": [1]}),
    "bunny-bop-v1": ({"ticks": [1]}, {"ticks": [2], "seed": [1]}),
    "bunny-bop-v1-habits": ({"games": [2]}, {"games": [6], "seed": [1]}),
    "celestial-rainbows": (
        {"minutes": [0.02], "games-per-thread": [16]},
        {
            "minutes": [0.04],
            "seed": [1],
            "threads": [2],
            "games-per-thread": [3],
            "batch-size": [100],
            "learning-rate": [0.01, 0.01],
            "noise": [1, 1],
            "karma-bonus": [-100, -100],
            "decay": [0.1],
            "start": ["0/out"],
            "cheating": [],
        },
    ),
}


def files_for(command, folder):
    params = COMMANDS[command].params
    return [folder / each.name for each in params if each.param_type_name == "argument"]


@pytest.mark.parametrize("command", FLAGS)
def test_each_flag_changes_the_weights_and_nothing_else_does(command, tmp_path, monkeypatch):
    def weights(flags):
        monkeypatch.setattr(champion, "time", SimpleNamespace(monotonic=itertools.count().__next__))
        files = files_for(command, tmp_path / str(next(runs)))
        words = [word for flag, values in flags.items() for word in (f"--{flag}", *values)]
        assert rainbow("train-champion", command, *files, *words).code == 0
        return [Network.load(file).layers[0][0].tobytes() for file in files]

    monkeypatch.setattr("rainbow_training.champions.bunny_bop_v1.expert.GAMES_FOR_HABITS", 4)
    monkeypatch.setattr("rainbow_training.champions.bunny_bop_v1.expert.WARM_UP", 5)
    monkeypatch.setattr("rainbow_training.champions.bunny_bop_v0.champion.EPOCHS", 1)
    monkeypatch.setattr(champion, "HIDDEN", (8,))
    monkeypatch.chdir(tmp_path)
    (tiny, others), runs = FLAGS[command], itertools.count()
    declared = {each.opts[0][2:] for each in COMMANDS[command].params if not each.required}
    assert declared - {"device"} == set(others)  # a bad device is refused in test_runs.py
    usual = weights(tiny)
    assert weights(tiny) == usual
    for flag, values in others.items():
        assert weights(tiny | {flag: values}) != usual, flag


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_that_could_not_be_written_is_refused_first(command, tmp_path):
    *others, last = files_for(command, tmp_path)
    last.write_text("mine")
    others += ["--start", "ace"] if command.endswith("ace") else []
    assert "exists" in refusal("train-champion", command, *others, last)
    assert "a file stands" in refusal("train-champion", command, *others, last / "inside")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_trainer_takes_one_thread_and_gives_the_rest_back():
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        with seeded(0):
            assert torch.get_num_threads() == 1
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
