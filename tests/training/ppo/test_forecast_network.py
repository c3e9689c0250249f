"""The `forecast` network of Bunny Bop."""

import numpy as np
import pytest
import torch

from helpers.cli import rainbow
from rainbow_agents import load_policy
from rainbow_agents.bunny_bop.v1.forecast_network import Shape, facts_in
from rainbow_agents.networks.architectures import NUMPY
from rainbow_agents.networks.weights import Network
from rainbow_envs import InputError, bunny_bop_v1, make_batch
from rainbow_training import RainbowPPO, export_policy, make_vec_env

GAME, TICKS = "bunny_bop_v1", 6
OPTIONS = {"num_players": 3, "pad_to": 5, "foresight": 4, "wild_cards": True}


def model_for(**options):
    env = make_vec_env(GAME, 2, seed=0, others="random", **options)
    sizes = {"net_arch": [16]}
    return RainbowPPO("MlpPolicy", env, network="forecast", n_steps=32, policy_kwargs=sizes)


def test_the_sizes_tell_the_table():
    for seats in range(2, 9):
        for foresight in range(1, 25):
            options = bunny_bop_v1.Options(num_players=seats, foresight=foresight)
            encoding = bunny_bop_v1.SPEC.encoding(options)
            assert Shape.of(encoding.observation.size, encoding.num_actions) == (seats, foresight)


def test_the_forecast_is_what_a_greedy_rival_goes_on_to_do():
    plays = 0
    for seed in range(30):
        game = bunny_bop_v1.Game(2, seed=seed, pad_to=4, foresight=TICKS, patience=100)
        for _ in range(28):  # into the second pass, when every card is known
            game.play(["flip", "flip"])
        seen = game.observe(0)["observation"][None].astype(np.float32)
        table = facts_in(NUMPY, seen, np.ones(seen.size), Shape(4, TICKS)).table
        for chances in table[0, : 7 * (TICKS + 1)].reshape(-1, 7):
            now = game.encoding.decode(game.observe(0))
            true = np.minimum(now["wanted"] / (1 + now["rival_tops"][0]), 1)[:7]
            np.testing.assert_allclose(chances, true, atol=1e-4)
            move = game.legal_moves(1)[-1]
            game.play(["wait", "flip" if move == "wait" else move])
            plays += len(game.landed)
    assert plays > 20


def test_torch_numpy_and_onnx_agree(tmp_path):
    model, files = model_for(**OPTIONS), [tmp_path / "mine.safetensors", tmp_path / "mine.onnx"]
    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=weights.shape[-1] ** -0.5)
    export_policy(model, files[0], GAME)
    assert rainbow("export", *files).code == 0
    batch = make_batch(GAME, 40, seed=0, **OPTIONS)
    batch.reset()
    for _ in range(80):
        step = batch.step(batch.sample_actions())
    seen, masks = step.observation.reshape(120, -1), step.action_mask.reshape(120, -1)
    wanted = model.policy.body(torch.tensor(seen).float())[0].detach()
    np.testing.assert_allclose(Network.load(files[0]).logits(seen), wanted, atol=1e-4)
    ours, theirs = (load_policy(file, GAME, **OPTIONS)(seen, masks) for file in files)
    assert np.count_nonzero(ours != theirs) <= 1  # another CPU may round a tie its own way


@pytest.mark.parametrize("change", [{"foresight": 0}, {"history": 1}, {"patience": None}])
def test_observations_that_it_cannot_read_are_refused(change):
    with pytest.raises(InputError, match="foresight=6"):
        model_for(**OPTIONS | change)
