"""The batch plays the same games as `Game` and the envs, however it is run."""

import gc
import multiprocessing
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import numpy as np
import pytest
from scipy.stats import chisquare

from helpers.envs import (
    BUNNY,
    CELESTIAL,
    MODULES,
    VARIANTS,
    celestial,
    eager_move,
    snapshot,
    variant_id,
)
from rainbow_envs import IllegalMoveError, make_batch

every_game = pytest.mark.parametrize("game_id", MODULES)


def digest(game_id, threads, num_envs=700, steps=100):
    batch, total = make_batch(game_id, num_envs, seed=0, threads=threads, max_cycles=9), sha256()
    batch.reset()
    for _ in range(steps):
        for array in batch.step(batch.sample_actions()):
            total.update(array.tobytes())
    return total.hexdigest()


def seen_by(game, seats):
    seen = [game.observe(seat) for seat in seats]
    return [np.squeeze([one[key] for one in seen]) for key in ("observation", "action_mask")]


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_each_game_is_what_an_env_deals_from_its_seed(game_id, options):
    options = options | {"max_cycles": min(options.get("max_cycles", 100), 100)}
    batch = make_batch(game_id, 2, seed=7, **options)
    envs = [MODULES[game_id].env(**options) for _ in range(2)]
    for index, env in enumerate(envs):
        env.reset(seed=7 + index)
    batch.reset()
    finished = 0
    while finished < 3:
        actions = batch.sample_actions()
        step = batch.step(actions)
        for index, env in enumerate(envs):
            game, count = env.unwrapped.game, np.size(actions[index])
            rewards = game.step(np.atleast_1d(actions[index]))
            assert np.atleast_1d(step.reward[index]).tolist() == pytest.approx(rewards[:count])
            assert np.atleast_1d(step.score[index]).tolist() == list(game.scores[:count])
            assert step.truncated[index] == game.is_truncated
            assert step.terminated[index] == (game.is_over and not game.is_truncated)
            if game.is_over:
                seats = range(count) if game.spec.simultaneous else [game.player]
                np.testing.assert_array_equal(
                    step.final_observation[index], seen_by(game, seats)[0]
                )
                env.reset()
                game, finished = env.unwrapped.game, finished + 1
            observation, mask = seen_by(game, game.actors)
            assert np.array_equal(step.observation[index], observation)
            assert np.array_equal(step.action_mask[index], mask)
            assert step.player[index] == game.actors[0]
    np.testing.assert_array_equal(batch.state(), [env.state() for env in envs])
    np.testing.assert_array_equal(
        batch.observe_seats([1], [1])[0], envs[1].observe("player_1")["observation"]
    )


@every_game
def test_results_do_not_depend_on_threads(game_id):
    assert len({digest(game_id, threads) for threads in (1, 2, 5)}) == 1


def test_batches_on_several_threads_at_once():
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(digest, [BUNNY] * 3, [2] * 3)) == {digest(BUNNY, 1)}


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forking_after_use():
    expected = digest(CELESTIAL, 2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(digest, (CELESTIAL, 2)).get(timeout=120) == expected


@every_game
def test_steps_never_share_arrays_unless_asked_to(game_id):
    batch, twin = (make_batch(game_id, 5, seed=0) for _ in range(2))
    first, out = batch.reset(), twin.reset()
    kept = [array.copy() for array in first]
    for _ in range(3):
        step = batch.step(batch.sample_actions())
        assert twin.step(twin.sample_actions(), out=out) is out
        np.testing.assert_equal(tuple(out), tuple(step))
    np.testing.assert_equal(list(first), kept)


@every_game
def test_one_illegal_action_changes_no_game(game_id):
    batch = make_batch(game_id, 4, seed=0)
    step, actions = batch.reset(), batch.sample_actions()
    before = batch.state()
    actions[2] = step.action_mask[2].argmin(axis=-1)
    with pytest.raises(IllegalMoveError, match=r"^game 2: .+: \w+"):
        batch.step(actions)
    np.testing.assert_array_equal(batch.state(), before)


def test_games_stand_still_when_over_or_left_out():
    batch = make_batch(BUNNY, 3, seed=0, auto_reset=False, max_cycles=1)
    batch.reset()
    flips = np.zeros((3, 4), int)
    batch.step(flips, where=np.array([True, False, True]))
    step = batch.step(np.array([[-9] * 4, [0] * 4, [99] * 4]), where=np.array([True, False, False]))
    assert step.truncated.tolist() == step.final_observation.any(axis=(1, 2)).tolist() == [1, 0, 1]
    assert batch.restart(np.array([True, False, False])).truncated.tolist() == [0, 0, 1]


@every_game
def test_positions_load_and_resample_as_games_do(game_id):
    game = MODULES[game_id].Game(seed=0)
    game.play(eager_move(game, random.Random(0)))
    batch = make_batch(game_id, 3)
    for positions in (game, [game], [game.to_dict()] * 3):
        batch.reset(positions=positions)
        assert snapshot(batch.game(2)) == snapshot(game)
    batch.resample(1, seed=5)
    assert snapshot(batch.game(2)) == snapshot(game.resample(1, 7))


def test_sampled_actions_are_uniform():
    game = celestial(
        "green blue / blue wild",
        "red orange / red red",
        rows=["prism / blue"],
        powers=["revelation"],
    )
    batch = make_batch(CELESTIAL, 3000, num_players=2)
    legal = batch.reset(positions=game).action_mask[0] == 1
    counts = np.bincount(
        np.append(batch.sample_actions(), batch.sample_actions()), minlength=len(legal)
    )
    assert not counts[~legal].any()
    assert chisquare(counts[legal]).pvalue > 0.001


@pytest.mark.parametrize("players", [2, 5])
def test_identical_policies_win_equally_often_from_every_seat(players):
    batch = make_batch(
        BUNNY, 4000, seed=0, num_players=players, cards_per_color=1, auto_reset=False
    )
    step = batch.reset()
    while not (step.terminated | step.truncated).all():
        plays = step.action_mask[..., 2:]
        step = batch.step(np.where(plays.any(axis=-1), 2 + plays.argmax(axis=-1), 0))
    assert batch.scores.sum() > 3900
    assert chisquare(batch.scores.sum(axis=0, dtype=int)).pvalue > 0.001


@every_game
def test_a_game_takes_under_two_kilobytes_and_memory_stays_flat(game_id):
    digest(game_id, 1, steps=1)  # loads the kernels
    tracemalloc.start()
    try:
        batch = make_batch(game_id, 4096, seed=0)
        step, sizes = batch.reset(), []
        for steps in (3, 57):
            for _ in range(steps):
                batch.step(batch.sample_actions(), out=step)
            gc.collect()  # which also empties Python's own lists of spare objects
            sizes.append(tracemalloc.get_traced_memory()[0] / batch.num_envs)
    finally:
        tracemalloc.stop()
    assert sizes[-1] < min(2048, sizes[0] + 1)
