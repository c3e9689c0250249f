"""`rainbow train-champion` for `bunny_bop_v1`."""

import numpy as np
import pytest

from helpers.cli import rainbow, refusal
from rainbow_agents import evaluate
from rainbow_agents.bunny_bop.v1 import situations
from rainbow_agents.bunny_bop.v1.habits import PLAY
from rainbow_agents.networks.weights import Network
from rainbow_envs import make_batch
from rainbow_training import train
from rainbow_training.champions.bunny_bop_v1.network import ExpertNet

GAME = "bunny_bop_v1"


@pytest.mark.parametrize("players", [2, 8])
def test_the_stored_perceptron_is_the_network_that_was_trained(players):
    batch = make_batch(GAME, 16, seed=0, num_players=players, pad_to=8, wild_cards=True)
    batch.reset()
    for _ in range(30):
        step = batch.step(batch.sample_actions())
    seen, net = step.observation.reshape(16 * players, -1), ExpertNet(batch.encoding)
    stored = Network(net.to_layers(gain=3), "policy", GAME, {}, [])
    np.testing.assert_allclose(stored(seen), 3 * net(seen).detach(), atol=1e-4)


def test_an_expert_and_its_judge_can_be_trained_and_then_played(tmp_path):
    files = tmp_path / "expert", tmp_path / "judge"
    assert "a file each" in refusal("train-champion", GAME, files[0], files[0])
    assert rainbow("train-champion", GAME, *files, "--ticks", 60).code == 0
    random, expert = evaluate(GAME, ["random", files[0]], games=200, workers=1)
    assert random.ci95[1] < expert.ci95[0]
    assert evaluate(GAME, files[1], games=1, max_cycles=5, workers=1)[0].games == 1
    assert "exists" in refusal("train-champion", GAME, tmp_path / "new", files[1])


def test_a_run_can_be_improved_and_each_flag_matters(tmp_path):
    def improved(name, *flags):
        words = "bunny-bop-v1-ace", tmp_path / name, "--start", run.path, *flags
        assert rainbow("train-champion", *words).code == 0
        return Network.load(tmp_path / name)

    small = {"steps": 64, "num_envs": 8, "n_steps": 8, "evaluations": 1, "evaluation_games": 2}
    small |= {"network": "forecast", "hidden": [32], "others": "greedy"}
    run = train(GAME, tmp_path / "run", options={"pad_to": 8, "foresight": 1}, **small)
    usual, same, reseeded = (
        improved(name, "--ticks", 6, "--seed", seed).parts["logits.weight"].tobytes()
        for name, seed in (("usual", 0), ("same", 0), ("reseeded", 1))
    )
    assert usual == same != reseeded
    assert len(improved("longer", "--ticks", 120).notes["commands"]) == 2
    start, longer = evaluate(GAME, [run.path, tmp_path / "longer"], games=200, workers=1)
    assert start.ci95[1] < longer.ci95[0]


@pytest.mark.parametrize(("start", "fix"), [("expert", '"forecast"'), ("greedy", "no policy net")])
def test_a_start_that_cannot_be_improved_is_refused(start, fix, tmp_path):
    assert fix in refusal("train-champion", "bunny-bop-v1-ace", tmp_path / "new", "--start", start)


def test_counted_habits_say_that_greedy_plays_whatever_fits(tmp_path):
    assert rainbow("train-champion", "bunny-bop-v1-habits", tmp_path / "h", "--games", 60).code == 0
    stored = Network.load(tmp_path / "h")
    [(chances, _)], styles = stored.layers, stored.notes["styles"]
    chances = chances.reshape(situations.THEMES, -1, len(styles), situations.CHOICES)
    np.testing.assert_allclose(chances.sum(axis=-1), 1, atol=2e-3)
    assert chances[situations.KEY, :, styles.index("greedy"), PLAY].min() > 0.9
    assert not chances[situations.FAR, ..., PLAY].any()
