"""The held-out players and the training pool: their names, their play, and the wall between."""

import pickle
from collections import Counter
from itertools import combinations

import gymnasium
import numpy as np
import pytest

from helpers.cli import rainbow
from helpers.envs import BUNNY, CELESTIAL
from rainbow_agents import evaluate, load_policy
from rainbow_agents.celestial_rainbows import v0
from rainbow_agents.loading import pool_entries
from rainbow_agents.policies.held_out import POOLS, TRAINING_POOL
from rainbow_envs import InputError, Replay, make_batch
from rainbow_envs.core.catalog import find_game
from rainbow_envs.seating.tables import Tables


def members(pool, game=CELESTIAL, **options):
    return load_policy(pool, game, **options).members


def test_a_member_loads_by_its_name_in_any_spelling():
    assert type(load_policy("Held_Out/Hoarder", CELESTIAL)) is v0.HELD_OUT["hoarder"]
    with pytest.raises(InputError, match="did you mean 'held-out/hoarder'"):
        load_policy("held-out/horder", CELESTIAL)
    with pytest.raises(InputError, match="it has no held-out players"):
        load_policy("held-out", BUNNY)


def test_a_pool_is_refused_where_one_policy_is_needed():
    with pytest.raises(InputError, match="is a pool, and one policy is needed here: training"):
        Tables(make_batch(CELESTIAL, 1), [load_policy(TRAINING_POOL, CELESTIAL)])


def test_a_pool_fills_the_other_seats_of_an_env():
    env = gymnasium.make("rainbow/CelestialRainbows-v0", partners=[TRAINING_POOL, "greedy"])
    observation, _ = env.reset(seed=0)
    for _ in range(200):
        *_, terminated, truncated, _ = env.step(env.unwrapped.action_masks().argmax())
        if terminated or truncated:
            break
    assert terminated
    assert env.observation_space.contains(observation)


def test_every_two_partners_choose_differently():
    options = {"history": 8, "magic_powers": "inert"}
    batch, rows = make_batch(CELESTIAL, 64, seed=0, **options), []
    partners = {name: each for pool in POOLS for name, each in members(pool, **options).items()}
    scripted = {name: each for name, each in partners.items() if hasattr(each, "style")}
    scripted |= {name: load_policy(name, CELESTIAL, **options) for name in v0.SCRIPTED}
    step = batch.reset()
    for turn in range(90):
        rows.append([policy(*step[:2]) for policy in scripted.values()])
        step = batch.step(np.choose((np.arange(64) + turn // 9) % len(scripted), rows[-1]))
    choices = dict(zip(scripted, np.hstack(rows), strict=True))
    for one, other in combinations(choices, 2):
        assert (choices[one] != choices[other]).mean() > 0.03, (one, other)


@pytest.mark.parametrize(
    "options",
    [{"num_players": 2}, {"num_players": 7, "pad_to": 8, "hand_size": 3, "memory": False}],
)
def test_scripted_partners_finish_their_games_and_beat_random(options):
    entries = (pool_entries(find_game(CELESTIAL), pool).items() for pool in POOLS)
    names = [name for each in entries for name, entry in each if hasattr(entry, "style")]
    chance, *results = evaluate(CELESTIAL, ["random", *names], games=40, workers=1, **options)
    assert not any(result.truncations for result in results)
    assert min(result.ci95[0] for result in results) > chance.ci95[1]


def kinds_of_moves(name, against):
    [result] = evaluate(CELESTIAL, name, against=against, games=8, keep_replays=True, num_players=2)
    return Counter(str(move).split()[0] for move in result.best.moves + result.worst.moves)


def test_the_follower_plays_good_karma_only_after_a_partner():
    assert not kinds_of_moves("held-out/follower", "held-out/courier")["karma"]
    batch = make_batch(CELESTIAL, 200, seed=0, num_players=2, auto_reset=False)
    names = ("held-out/follower", "held-out/sweeper")
    tables = Tables(batch, [load_policy(name, CELESTIAL, num_players=2) for name in names])
    tables.seating[:, 1], step, followed = 1, batch.reset(), 0
    karma = batch.encoding.actions.slices["karma"]
    for _ in range(30):
        actions = tables.choose(step, ~step.terminated)[:, 0]
        followed += np.sum((step.player == 0) & (karma.start <= actions) & (actions < karma.stop))
        step = batch.step(actions)
    assert followed > 20


def test_a_partner_inside_the_kernel_plays_as_it_does_when_called():
    partner = load_policy("training-pool/tidier", CELESTIAL)
    seen = []
    for partners in (partner, lambda observations, masks: partner(observations, masks)):
        env = gymnasium.make("rainbow/CelestialRainbows-v0", partners=partners).unwrapped
        env.reset(seed=1)
        env = pickle.loads(pickle.dumps(env)) if partners is partner else env
        seen.append([env.step(env.action_masks().nonzero()[0][-1])[0] for _ in range(4)])
    np.testing.assert_equal(*seen)


def test_play_draws_each_seat_from_a_pool(tmp_path):
    words = CELESTIAL, TRAINING_POOL, "--watch", "--pace=0", "--seed=0", "--save", tmp_path / "game"
    assert rainbow("play", *words).code == 0
    seated = Replay.load(tmp_path / "game").notes["players"]
    assert 1 < len(set(seated) & set(members(TRAINING_POOL))) == len(set(seated))
