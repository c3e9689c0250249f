"""The TorchRL and Tianshou examples, whose envs raise on an illegal action."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "docs/examples/ecosystem"

pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested")


def run(name):
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_torchrl_plays_whole_games(capsys):
    run("torchrl_rollout.py")
    assert capsys.readouterr().out.count("over: True") == 2


def test_torchrls_critic_learns_from_the_state(capsys):
    names = run("torchrl_mappo.py")
    assert names["game"]["next", "state"][-1].tolist() == names["table"].state().tolist()
    losses = re.findall(r"over: True, critic's loss (\S+) -> (\S+)", capsys.readouterr().out)
    assert len(losses) == 3
    before, after = (sum(map(float, column)) for column in zip(*losses, strict=True))
    assert after < before


def test_tianshou_plays_whole_games(capsys):
    run("tianshou_rollout.py")
    assert capsys.readouterr().out.count("2 games played out") == 2
