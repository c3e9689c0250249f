import itertools
import pickle

import gymnasium
import numpy as np
import pytest

from rainbow_agents import evaluate, load_policy
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_envs import InputError, make_batch
from rainbow_envs.seating.tables import Tables

OPTIONS = {
    "celestial-rainbows": [
        {},
        {"hand_size": 3, "magic_powers": "inert", "first_player": "random", "memory": False},
    ],
    "bunny-bop": [
        {},
        {"wild_cards": True, "reshuffle": True, "cards_per_color": 1, "memory": False},
    ],
}


@pytest.mark.parametrize("game", OPTIONS)
@pytest.mark.parametrize("players", range(2, 9))
def test_scripted_agents_play_every_table_and_beat_random(game, players):
    for options in OPTIONS[game]:
        policies = ["random", "greedy", "heuristic"]
        random, *scripted = evaluate(game, policies, games=200, num_players=players, **options)
        for result in scripted:
            assert result.mean > random.mean
            assert result.truncations == 0


def test_scripted_agents_cope_with_any_position_that_random_play_reaches():
    batch = make_batch("celestial-rainbows", 500, seed=0, num_players=3)
    tables = [
        Tables(batch, [load_policy(n, batch.spec.id, num_players=3)])
        for n in ("greedy", "heuristic")
    ]
    step = batch.reset()
    for _ in range(200):
        for table in tables:
            actions = table.choose(step, np.ones(500, bool))[:, 0]
            assert step.action_mask[np.arange(500), actions].all()
        step = batch.step(batch.sample_actions())


@pytest.mark.parametrize("game", OPTIONS)
@pytest.mark.parametrize("players", [2, 4])
def test_each_rung_is_above_the_last(game, players):
    results = evaluate(
        game, ["random", "greedy", "heuristic", "ppo"], games=2000, num_players=players
    )
    for lower, higher in itertools.pairwise(results):
        assert lower.mean < higher.mean, (lower, higher)


@pytest.mark.parametrize("name", ["random", "greedy", "heuristic"])
def test_a_policy_against_itself_is_at_par_from_every_seat(name):
    options = {"cards_per_color": 1}
    batch = make_batch("bunny-bop", 4000, seed=0, auto_reset=False, **options)
    tables, step = Tables(batch, [load_policy(name, "bunny-bop", **options)]), batch.reset()
    tables.seed(0)
    while (playing := ~(step.terminated | step.truncated)).any():
        step = batch.step(tables.choose(step, playing))
    wins = batch.scores.sum(axis=0)
    assert wins / wins.sum() == pytest.approx([0.25] * 4, abs=0.025)


def test_gymnasium_finds_partners_by_name_and_copies_with_them():
    env = gymnasium.make("rainbow/CelestialRainbows-v0", partners="Heuristic", seat=0)
    env.reset(seed=0)
    twin = pickle.loads(pickle.dumps(env))
    ended = False
    while not ended:
        action = env.action_masks().nonzero()[0][-1]
        observation, _, ended, _, info = env.step(action)
        assert np.array_equal(observation, twin.step(action)[0])
    assert info["score"] >= 1


def test_shipped_weights_are_small_and_name_their_command():
    files = list(SHIPPED.glob("*.safetensors"))
    assert len(files) >= 7
    assert sum(file.stat().st_size for file in files) < 25_000_000
    for file in files:
        notes = Network.load(file).notes
        assert all(command.startswith("rainbow train") for command in notes["commands"])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gredy", {}, "did you mean 'greedy'"),
        ("oracle", {}, "has no oracle; it plays celestial_rainbows_v0"),
        ("teammate", {}, "has no teammate; it plays celestial_rainbows_v0"),
        ("greedy,heuristic", {}, "each name on its own"),
        ("ppo", {"num_players": 7}, "no ppo is shipped for .* with 7 players; train one"),
        ("champion@lots", {}, "budget from 0 to 1000"),
        ("greedy@2", {}, "no search budget"),
        ("no_such_module:policy", {}, "No module named"),
        ("math:pi", {}, "must be callable"),
        ("", {}, "not a built-in policy"),
    ],
)
def test_bad_names_are_refused_with_the_fix(name, options, message):
    with pytest.raises(InputError, match=message):
        load_policy(name, "bunny-bop", **options)


def test_a_missing_network_points_to_the_expert():
    with pytest.raises(InputError, match="has no expert; it plays bunny_bop_v1"):
        load_policy("expert", "bunny-bop")
    with pytest.raises(InputError, match="or play expert"):
        load_policy("ppo", "bunny-bop-v1")
