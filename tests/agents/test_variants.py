"""The built-in agents under every option."""

import numpy as np
import pytest

from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL, LATER_VARIANTS, MODULES, variant_id
from rainbow_agents import evaluate, load_policy
from rainbow_agents.policies.translation import Translation
from rainbow_envs import InputError, make_batch


@pytest.mark.parametrize(("game_id", "options"), LATER_VARIANTS, ids=variant_id)
@pytest.mark.parametrize("name", ["greedy", "heuristic", "champion@0.05"])
def test_agents_play_every_variant_to_its_end(game_id, options, name):
    [result] = evaluate(game_id, name, games=8, workers=1, keep_replays=True, **options)
    assert result.best.final().is_over
    assert result.truncations == 0 or options.get("num_powers") == 0


@pytest.mark.parametrize("game_id", MODULES)
@pytest.mark.parametrize("name", ["heuristic", "champion@0.05"])
def test_history_and_padding_change_no_agents_play(game_id, name):
    plain, dressed = (
        evaluate(game_id, name, games=6, workers=1, keep_replays=True, num_players=3, **options)[0]
        for options in ({}, {"history": 3, "pad_to": 7})
    )
    assert (plain.best.moves, plain.worst.moves) == (dressed.best.moves, dressed.worst.moves)


@pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY, BUNNY_V1])
@pytest.mark.parametrize(
    ("table", "wanted"),
    [({}, {"pad_to": 8}), ({"pad_to": 6, "history": 5}, {"pad_to": 4, "history": 2})],
    ids=variant_id,
)
def test_a_translation_gives_what_the_other_options_give(game_id, table, wanted):
    ours, theirs = (make_batch(game_id, 32, seed=0, num_players=3, **o) for o in (table, wanted))
    translation = Translation(ours.spec, ours.options, theirs.options)
    step, expected = ours.reset(), theirs.reset()
    for _ in range(150):
        rows = [[array.reshape(-1, array.shape[-1]) for array in s[:2]] for s in (step, expected)]
        np.testing.assert_equal(list(translation.inputs(*rows[0])), rows[1])
        chosen = theirs.sample_actions()
        step, expected = ours.step(translation.actions(chosen)), theirs.step(chosen)


def test_an_interval_ends_at_the_best_score_of_a_small_game():
    [result] = evaluate(CELESTIAL, "heuristic", games=1, workers=1, cards_per_color=3)
    assert result.mean <= result.ci95[1] <= 3


@pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY])
@pytest.mark.parametrize("name", ["heuristic", "ppo"])
def test_a_policy_loaded_for_four_refuses_two_padded_to_four(game_id, name):
    step = make_batch(game_id, 2, seed=0, num_players=2, pad_to=4).reset()
    rows = [array.reshape(-1, array.shape[-1]) for array in step[:2]]
    with pytest.raises(InputError, match="for 4 players, and the table has 2"):
        load_policy(name, game_id)(*rows)
    assert len(load_policy(name, game_id, num_players=2, pad_to=4)(*rows)) == len(rows[0])


def test_one_loop_serves_the_cpu_as_it_does_a_gpu():
    batch, greedy = make_batch(BUNNY_V1, 8, seed=0), load_policy("greedy", BUNNY_V1)
    step = batch.reset()
    for _ in range(40):
        batch.step(greedy(step.observation, step.action_mask), out=step)
    batch.synchronize()
    assert (batch.encoding.decode(step.observation)["cards_left"] < 21).any()
