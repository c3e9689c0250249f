"""One seat as a Gymnasium env, with policies in the others."""

import multiprocessing
import random

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import FlattenObservation, RecordEpisodeStatistics

from helpers.envs import BUNNY, CELESTIAL, GYMNASIUM_IDS, MODULES, any_legal, celestial_position
from helpers.wrappers import OTHERS, last_legal
from rainbow_envs import (
    IllegalMoveError,
    IllegalMoveWarning,
    InputError,
    PolicyError,
    ResetNeededError,
)

every_game = pytest.mark.parametrize("game_id", MODULES)
MUST_BUILD = celestial_position("red green / blue blue", "green green / red red")


def make(game_id, others=None, **settings):
    return gymnasium.make(GYMNASIUM_IDS[game_id], **{OTHERS[game_id]: others}, **settings)


def play(env, seed):
    (_, info), rng, total, is_over = env.reset(seed=seed), random.Random(seed), 0.0, False
    while not is_over:
        assert info["seat"] in env.game.actors
        np.testing.assert_array_equal(info["action_mask"], env.action_masks())
        observation, reward, terminated, truncated, info = env.step(
            any_legal(env.action_masks(), rng)
        )
        np.testing.assert_array_equal(observation, env.game.observe(info["seat"])["observation"])
        total, is_over = total + reward, terminated or truncated
    return total, info


@every_game
@pytest.mark.filterwarnings("ignore::UserWarning")  # the checkers ignore masks
def test_the_checkers_of_gymnasium_and_stable_baselines(game_id):
    check_env(make(game_id), skip_render_check=True)
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(make(game_id))


def test_the_celestial_return_is_the_whole_teams():
    env, seats = make(CELESTIAL, reward="cards"), set()
    for seed in range(8):
        total, info = play(env, seed)
        assert total == pytest.approx(env.game.view(0).built / 7, abs=1e-5)
        assert info["score"] == env.game.score
        seats.add(info["seat"])
    assert len(seats) > 2


def test_the_bunny_return_is_the_learners_own():
    env = make(BUNNY, num_players=2, cards_per_color=1, seat=1)
    assert {(play(env, seed)[0], env.game.winner) for seed in range(10)} == {(1, 1), (-1, 0)}
    with pytest.raises(ResetNeededError):
        env.step(0)


@every_game
def test_the_vector_env_plays_what_single_envs_play(game_id):
    settings = {OTHERS[game_id]: last_legal, "seat": 1, "max_cycles": 6}
    native, plain = (
        gymnasium.make_vec(GYMNASIUM_IDS[game_id], 3, vectorization_mode=mode, **settings)
        for mode in ("vector_entry_point", "sync")
    )
    assert native.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP
    wrapped = RecordEpisodeStatistics(FlattenObservation(native))
    np.testing.assert_equal(wrapped.reset(seed=4)[0], plain.reset(seed=4)[0])
    rng, episodes = random.Random(0), 0
    for _ in range(60):
        actions = np.array([any_legal(mask, rng) for mask in native.action_masks()])
        ours, theirs = wrapped.step(actions), plain.step(actions)
        np.testing.assert_equal(ours[:4], theirs[:4])
        np.testing.assert_equal(ours[4]["action_mask"], np.stack(theirs[4]["action_mask"]))
        episodes += "episode" in ours[4]
    assert episodes > 1


@every_game
def test_reset_mask_deals_anew_only_where_it_is_true(game_id):
    envs = gymnasium.make_vec(GYMNASIUM_IDS[game_id], 3, **{OTHERS[game_id]: last_legal}, seat=0)
    envs.reset(seed=0)
    for _ in range(3):
        before = envs.step(envs.action_masks().argmax(axis=1))[0]
    tables, options = envs.state(), {"reset_mask": np.array([False, True, False])}
    after, _ = envs.reset(options=options)
    assert (envs.state() != tables).any(axis=1).tolist() == [False, True, False]
    assert (after != before).any(axis=1).tolist() == [False, True, False]
    with pytest.raises(InputError, match="leave out seed"):
        envs.reset(seed=1, options=options)


def test_deals_after_a_position_follow_from_the_seed_and_differ_by_game():
    position = MODULES[CELESTIAL].Game(seed=0)
    states = []
    for _ in range(2):
        envs = gymnasium.make_vec(GYMNASIUM_IDS[CELESTIAL], 3, seat=0)
        envs.reset(seed=1)
        envs.reset(options={"position": position})
        np.testing.assert_array_equal(envs.state(), [position.state()] * 3)
        envs.reset()
        states.append(envs.state())
    np.testing.assert_array_equal(*states)
    assert len(np.unique(states[0], axis=0)) == 3


def test_illegal_actions():
    lenient, strict = (
        make(CELESTIAL, num_players=2, seat=0, on_illegal=how) for how in ("warn", "raise")
    )
    for env in (lenient, strict):
        env.reset(options={"position": MUST_BUILD})
    with pytest.warns(IllegalMoveWarning, match="face-up red"):
        _, reward, terminated, _, info = lenient.step(0)
    assert (reward, terminated, info["illegal_move"]) == (-1, True, True)
    with pytest.raises(IllegalMoveError, match="face-up red"):
        strict.step(0)
    assert strict.game.last_move is None

    racer = make(BUNNY, seat=2)
    racer.reset(seed=0)
    with pytest.warns(IllegalMoveWarning):
        assert racer.step(3)[4]["illegal_move"]
    assert racer.game.last_move[2] == "wait"


class TestPolicies:
    @every_game
    def test_by_name(self, game_id):
        tables = []
        for name in ("greedy", "random"):
            play(env := make(game_id, name, max_cycles=9), seed=0)
            tables.append(env.game.to_dict())
        assert tables[0] != tables[1]

    def test_views_memory_and_a_seed_that_is_not_the_deals(self):
        class Counting:
            wants_views, memory_size = True, 1

            def seed(self, seed):
                seeds.append(seed)

            def __call__(self, views, masks, memory):
                calls.extend(
                    (view.seat, view.tick, count)
                    for view, (count,) in zip(views, memory, strict=True)
                )
                memory += 1
                return np.zeros(len(views), int)

        seeds, calls = [], []
        env = make(BUNNY, Counting(), num_players=3, seat=1, max_cycles=3)
        for seed in (5, None):
            play(env, seed)
        assert calls == [(seat, tick, tick) for tick in range(3) for seat in (0, 2)] * 2
        assert len(seeds) == 1
        assert seeds != [5]

    @pytest.mark.parametrize(
        ("policy", "cause"),
        [
            (lambda seen, masks: masks.argmin(axis=1), "illegal move: .*flip a card first"),
            (lambda seen, masks: [-1] * len(masks), "outside 0 to 5"),
            (lambda seen, masks: masks.fill(1) or [2] * len(masks), "illegal move"),
            (lambda seen, masks: np.zeros(len(masks)), "whole numbers"),
            (lambda seen, masks: 0, "one a row"),
            (lambda seen, masks: 1 / 0, "ZeroDivisionError"),
        ],
    )
    def test_a_faulty_policy_is_named(self, policy, cause):
        env = make(BUNNY, policy)
        env.reset(seed=0)
        with pytest.raises(PolicyError, match=cause):
            env.step(0)
        assert env.game.view(0).tick == 0

    def test_the_learner_never_plays_a_failed_partners_turn(self):
        env = make(CELESTIAL, lambda seen, masks: 1 / 0, num_players=2, seat=0)
        env.reset(options={"position": MUST_BUILD | {"built": 1}})
        end = env.encoding.action_from_text("end")
        for error in (PolicyError, ResetNeededError):
            with pytest.raises(error):
                env.step(end)

    def test_the_wrong_word_for_the_other_seats(self):
        with pytest.raises(InputError, match="opponents="):
            gymnasium.make(GYMNASIUM_IDS[BUNNY], partners=last_legal)


class TestMaskablePPO:
    @staticmethod
    def learn(env):
        trainer = pytest.importorskip("sb3_contrib").MaskablePPO
        pytest.importorskip("torch").set_num_threads(1)
        model = trainer(
            "MlpPolicy", env, n_steps=64, batch_size=64, n_epochs=1, seed=0, device="cpu"
        )
        assert model.learn(128).num_timesteps == 128

    @every_game
    def test_with_no_wrapper(self, game_id):
        self.learn(make(game_id, on_illegal="raise", max_cycles=9))

    @pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
    @pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
    def test_in_subprocesses(self):
        vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
        envs = vec_env.SubprocVecEnv([lambda: make(CELESTIAL, on_illegal="raise")] * 2, "fork")
        try:
            self.learn(envs)
        finally:
            envs.close()
