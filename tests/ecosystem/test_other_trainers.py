"""The TorchRL and Tianshou examples, whose envs raise on an illegal action, and SuperSuit."""

import re
import runpy
from pathlib import Path

import pytest
import supersuit

from rainbow_envs import bunny_bop_v0, stack_frames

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


def test_supersuit_cannot_stack_masked_observations_and_we_can():
    with pytest.raises(AssertionError, match="only allowed for Box and Discrete"):
        supersuit.frame_stack_v2(bunny_bop_v0.parallel_env()).observation_space("player_0")
    assert "action_mask" in stack_frames(bunny_bop_v0.parallel_env()).reset()[0]["player_0"]
