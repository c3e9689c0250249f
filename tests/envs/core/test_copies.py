"""A copy made at any point goes on identically and independently."""

import copy
import pickle
import random

import gymnasium
import numpy as np
import pytest

from helpers.envs import (
    GYMNASIUM_IDS,
    MODULES,
    VARIANTS,
    any_legal,
    eager_move,
    playthrough,
    snapshot,
    variant_id,
)
from rainbow_envs import make_batch, record

every_game = pytest.mark.parametrize("game_id", MODULES)


def pickled(value):
    return pickle.loads(pickle.dumps(value))


every_copier = pytest.mark.parametrize("copier", [copy.deepcopy, pickled])


def assert_goes_on_alike(original, copier, advance, is_mid_move):
    """`advance(thing, rng)` takes one step, and returns what it saw."""
    rng = random.Random(0)
    for _ in range(9):
        advance(original, rng)
    while not is_mid_move(original):
        advance(original, rng)
    futures = []
    for each in (copier(original), original):  # the copy first: it must not move the original
        rng = random.Random(1)
        futures.append([advance(each, rng) for _ in range(120)])
    for one, other in zip(*futures, strict=True):
        if pickle.dumps(one) != pickle.dumps(other):  # which is far quicker to tell
            np.testing.assert_equal(one, other)


def is_mid_move(game):
    return game.is_mid_move or game.spec.simultaneous


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_a_pickled_game_is_the_same_at_every_step(game_id, options):
    for game in playthrough(game_id, 3, **options):
        assert snapshot(pickled(game)) == snapshot(game)


@every_game
@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy, pickled, lambda game: game.clone()])
def test_games(game_id, copier):
    def advance(game, rng):
        if not game.is_over:
            game.step(game.actions_for(eager_move(game, rng))[0])
        return game.to_dict()

    assert_goes_on_alike(MODULES[game_id].Game(seed=0), copier, advance, is_mid_move)


@every_game
@every_copier
@pytest.mark.parametrize("wrap", [lambda env: env, record], ids=["plain", "recorded"])
def test_aec_envs_after_rendering(game_id, copier, wrap):
    def advance(env, rng):
        if not env.agents:
            env.reset()
        seen, _, terminated, truncated, _ = last = env.last()
        space = env.action_space(env.agent_selection)
        env.step(None if terminated or truncated else space.sample(seen["action_mask"]))
        return last, env.render()

    env = wrap(MODULES[game_id].raw_env(4, max_cycles=8, render_mode="ansi"))
    env.reset(seed=0)
    for seat, agent in enumerate(env.agents):
        env.action_space(agent).seed(seat)
    assert_goes_on_alike(env, copier, advance, lambda env: is_mid_move(env.unwrapped.game))


@every_game
@every_copier
def test_parallel_envs(game_id, copier):
    def advance(env, rng):
        if not env.agents:
            return env.reset()
        masks = {
            f"player_{seat}": env.game.observe(seat)["action_mask"] for seat in env.game.actors
        }
        return env.step({agent: any_legal(mask, rng) for agent, mask in masks.items()})

    env = MODULES[game_id].parallel_env(3, max_cycles=12)
    env.reset(seed=0)
    assert_goes_on_alike(env, copier, advance, lambda env: is_mid_move(env.game))


@every_game
@every_copier
def test_gymnasium_envs_with_their_other_seats(game_id, copier):
    def advance(env, rng):
        result = env.step(any_legal(env.action_masks(), rng))
        return result, env.reset() if result[2] or result[3] else None

    env = gymnasium.make(GYMNASIUM_IDS[game_id], max_cycles=12)
    env.reset(seed=0)
    assert_goes_on_alike(env, copier, advance, lambda env: is_mid_move(env.game))


@every_game
@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy, pickled, lambda batch: batch.clone()])
def test_batches_with_their_sampler(game_id, copier):
    def advance(batch, rng):
        return tuple(batch.step(batch.sample_actions()))

    batch = copier(make_batch(game_id, 4, seed=0, max_cycles=12))
    assert batch.reset().player.tolist() == [0] * 4
    assert batch.game(1).seed == 1
    assert_goes_on_alike(batch, copier, advance, lambda batch: is_mid_move(batch.game(0)))
