import shutil

import pytest

from rainbow_envs.celestial_rainbows import replacing
from rainbow_envs.core.house_rules import adopt
from rainbow_training import train
from rainbow_training.runs.folder import RunFolder


@pytest.fixture(scope="session")
def tiny():
    """Settings for a run of 512 steps an update."""
    sizes = {"num_envs": 32, "n_steps": 16, "batch_size": 128, "hidden": [16], "threads": 1}
    return sizes | {"evaluations": 2, "evaluation_games": 20}


@pytest.fixture(scope="session")
def celestial_run(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("runs") / "mes essais à moi"
    return train("celestial-rainbows", folder, steps=2048, options={"num_players": 3}, **tiny)


@pytest.fixture(scope="session")
def race(tiny):
    """Settings for two updates of a short Bunny Bop."""
    options = {"num_players": 2, "cards_per_color": 1, "max_cycles": 40}
    return tiny | {"steps": 1024, "others": ["greedy"], "snapshots": 1, "options": options}


@pytest.fixture(scope="session")
def race_run(tmp_path_factory, race):
    return train("bunny-bop", tmp_path_factory.mktemp("race"), **race)


@pytest.fixture
def folder(race_run, tmp_path):
    """A copy of a finished run."""
    return RunFolder(shutil.copytree(race_run.path, tmp_path / "my run"))


@pytest.fixture
def replace_power(monkeypatch):
    """As in a process that has made no game yet."""
    monkeypatch.setattr(replacing, "started", set())
    yield replacing.replace_power
    adopt({})
