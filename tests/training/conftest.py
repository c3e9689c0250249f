import pytest

from rainbow_training import train


@pytest.fixture(scope="session")
def tiny():
    """Settings for a run of 512 steps an update."""
    sizes = {"num_envs": 32, "n_steps": 16, "batch_size": 128, "hidden": [16], "threads": 1}
    return sizes | {"evaluations": 2, "evaluation_games": 20}


@pytest.fixture(scope="session")
def celestial_run(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("runs") / "mes essais à moi"
    return train("celestial-rainbows", folder, steps=2048, options={"num_players": 3}, **tiny)
