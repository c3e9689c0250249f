"""Paired rollouts."""

import numpy as np
import pytest
import torch

from helpers.envs import BUNNY_V1, CELESTIAL
from helpers.training import trainer_for
from rainbow_envs import InputError
from rainbow_training.ppo.losses import paired_loss
from rainbow_training.runs import schedules
from rainbow_training.runs.configuring import make_config
from rainbow_training.sb3.multi_table_env import parts_of

PAIRED = {"paired_turns": 2, "device": "cpu"}
IDLE_COST, SWAP_BONUS = 0.02, 0.3


def played_by_hand(game, action, model, turns):
    """One game, with no batch and no kernel of the learner."""
    worth, discount = 0.0, 1.0
    while turns and not game.is_over:
        mover, score, seen = (
            game.player,
            game.score,
            game.encoding.decode(game.observe(game.player)),
        )
        paid = SWAP_BONUS * game.encoding.action_to_text(action).startswith("swap")
        paid -= IDLE_COST * (seen["deck_size"] > 0 and not seen["rows"].any())
        game.step([action])
        worth += discount * (game.score - score + paid)
        turns, discount = turns - (game.player != mover), discount * model.gamma
        shown = game.observe(game.player)
        with torch.no_grad():
            logits, values = model.policy.outputs(torch.tensor(shown["observation"])[None])
        action = int(np.where(shown["action_mask"], logits[0], -np.inf).argmax())
    return worth + (0 if game.is_over else discount * values.item())


@pytest.mark.parametrize("network", ["shared", "table"])
def test_each_worth_is_that_of_the_true_game_played_on(tmp_path, network):
    small = {"cards_per_color": 3, "num_powers": 1}
    settings = {"num_envs": 12, "n_steps": 2, "players": [2, 3], "options": small, "gamma": 0.9}
    settings |= {"idle_cost": IDLE_COST, "bonuses": {"swap": SWAP_BONUS}}
    trainer = trainer_for(CELESTIAL, tmp_path, network=network, **settings | PAIRED)
    model, checked = trainer.model, 0
    schedules.set_for(model, trainer.config, 0)
    trainer._callback = trainer._begin()
    for _ in range(8):  # too few steps for the idle cost to grow
        games = [p.batch.game(row) for p in parts_of(trainer.env) for row in range(p.num_envs)]
        trainer._collect()
        tried, worths = model.rollout.tried[0], model.rollout.worths[0]
        for row, place in (~worths.isnan()).nonzero().tolist():
            expected = played_by_hand(games[row].clone(), int(tried[row, place]), model, 2)
            checked += 1
            assert worths[row, place].item() == pytest.approx(expected, abs=1e-4)
    assert checked > 100


def test_the_loss_raises_the_better_action_and_leaves_the_untried():
    logits, nan = torch.zeros(3, 3, requires_grad=True), torch.nan
    worths = torch.tensor([[1.0, 1.5, nan], [2, 2, 2], [nan, nan, nan]])
    paired_loss(logits, worths).sum().backward()
    assert logits.grad[0, 0] == -logits.grad[0, 1] > 0
    assert logits.grad.count_nonzero() == 2


@pytest.mark.parametrize(
    ("game", "settings", "need"),
    [
        (BUNNY_V1, {}, "a game of turns"),
        (CELESTIAL, {"others": "greedy"}, "self-play"),
        (CELESTIAL, {"recurrent": True}, "recurrent=false"),
        (CELESTIAL, {"critic": "state"}, "critic=observation"),
        (CELESTIAL, {"shaping": "a:b", "device": "auto"}, "device=cpu and shaping=none"),
    ],
)
def test_what_the_rollouts_would_leave_out_is_refused(game, settings, need):
    with pytest.raises(InputError, match=f"paired_turns needs {need}"):
        make_config(game, "quick", None, PAIRED | settings)
