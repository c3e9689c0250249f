"""The scripted players of `bunny_bop_v1`."""

from itertools import combinations

import numpy as np
import pytest

from rainbow_agents import evaluate, load_policy
from rainbow_agents.bunny_bop.v1 import HELD_OUT, SCRIPTED, TRAINING_POOL
from rainbow_envs import bunny_bop_v1, make_batch

GAME = "bunny_bop_v1"
STYLES = {
    name: style
    for name, style in (SCRIPTED | TRAINING_POOL | HELD_OUT).items()
    if isinstance(style, type)
}


@pytest.mark.parametrize("players", range(2, 9))
@pytest.mark.parametrize("options", [{}, {"wild_cards": True, "reshuffle": True}], ids=str)
def test_the_heuristic_is_above_par_at_every_table(players, options):
    games = 2400 // players
    [result] = evaluate(GAME, "heuristic", games=games, num_players=players, workers=1, **options)
    assert result.ci95[0] > 1 / players


def test_the_heuristic_spends_its_wild_on_a_color_that_it_does_not_hold():
    players = [{"deck": ["red", "green"], "pile": ["wild"]}, {"deck": ["orange"], "pile": []}]
    options = {"num_players": 2, "wild_cards": True}
    position = {"game": GAME, "options": options, "players": players, "stacks": [1, 3, 0]}
    game = bunny_bop_v1.Game.from_dict(position)
    action = load_policy("heuristic", GAME, **options)(*game.observe(0).values())
    assert game.encoding.action_to_text(int(action)) == "stack0"


@pytest.mark.parametrize("options", [{}, {"num_players": 7, "wild_cards": True, "patience": 1}])
def test_every_style_moves_legally_and_unlike_each_other(options):
    batch = make_batch(GAME, 64, seed=0, history=2, **options)
    policies = {name: style(batch.spec, batch.options) for name, style in STYLES.items()}
    step, moves = batch.reset(), {name: [] for name in policies}
    for _ in range(250):
        for name, policy in policies.items():
            moves[name].append(chosen := policy(step.observation, step.action_mask))
            assert np.take_along_axis(step.action_mask, chosen[..., None], -1).all(), name
        step = batch.step(batch.sample_actions())
    for one, other in combinations(moves, 2):
        assert not np.array_equal(moves[one], moves[other]), (one, other)
