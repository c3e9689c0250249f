"""RLlib's view of both games, and the example, which must learn."""

import re
from pathlib import Path

import numpy as np
import pytest
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

from helpers.envs import BUNNY, CELESTIAL, MODULES, any_legal, run_python
from rainbow_envs import InputError
from rainbow_training.rllib import RllibEnv, ppo_config

EXAMPLE = Path(__file__).parents[2] / "docs/examples/ecosystem/rllib_ppo.py"
KINDS = [(CELESTIAL, False), (CELESTIAL, True), (BUNNY, False)]


@pytest.mark.parametrize(("game", "team"), KINDS)
@pytest.mark.filterwarnings("ignore::rainbow_envs.IllegalMoveWarning")
def test_rllibs_own_check_passes(game, team):
    check_multiagent_environments(RllibEnv({"game": game, "team": team}))


@pytest.mark.parametrize(("game", "team"), KINDS)
def test_agents_see_their_own_seat_and_are_paid_every_reward(game, team):
    env = RllibEnv({"game": game, "team": team, "reward": "cards", "on_illegal": "raise"})
    plain, rng = MODULES[game].parallel_env(reward="cards"), np.random.default_rng(0)
    (seen, _), (by_seat, infos) = env.reset(seed=0), plain.reset(seed=0)
    paid, earned = dict.fromkeys(env.agents, 0.0), dict.fromkeys(plain.agents, 0.0)
    while plain.agents:
        movers = [seat for seat in plain.agents if infos[seat]["active"]]
        assert list(seen) == (["team"] if team else movers)
        for mine, seat in zip(seen.values(), movers, strict=True):
            assert np.array_equal(mine["observation"], by_seat[seat]["observation"])
        actions = {agent: any_legal(mine["action_mask"], rng) for agent, mine in seen.items()}
        seen, rewards, terminated, truncated, _ = env.step(actions)
        by_seat, due, _, _, infos = plain.step(dict(zip(movers, actions.values(), strict=True)))
        paid |= {agent: paid[agent] + reward for agent, reward in rewards.items()}
        earned |= {seat: earned[seat] + reward for seat, reward in due.items()}
        assert (terminated["__all__"] or truncated["__all__"]) == (not plain.agents)
    assert any(earned.values())
    assert list(paid.values()) == pytest.approx(list(earned.values())[: len(paid)])


def test_bad_settings_fail_before_ray_starts():
    with pytest.raises(InputError, match="opponents"):
        ppo_config(BUNNY, team=True)
    with pytest.raises(InputError, match="num_players"):
        ppo_config(CELESTIAL, num_players=1)


@pytest.mark.parametrize("game", ["celestial-rainbows", "bunny-bop"])
def test_the_example_learns(game, tmp_path):
    output = run_python(EXAMPLE, game, cwd=tmp_path).stdout
    rows = re.findall(r"^(\w+)\S*: \S+ \((\S+) to (\S+)\)$", output, re.MULTILINE)
    low, high = ({row[0]: float(row[end]) for row in rows} for end in (1, 2))
    assert low["trained"] > max(high["untrained"], high["random"]) + 0.1, output
