"""All of SuperSuit, over each of our envs and on either side of our wrappers."""

import re
from functools import partial

import gymnasium
import numpy as np
import pytest
import supersuit

from helpers.envs import BUNNY, CELESTIAL, GYMNASIUM_IDS, MODULES, any_legal
from helpers.wrappers import (
    PlainSeat,
    assert_close,
    check_beside_a_plain_env,
    check_refused_alike,
    legal_action,
    our_seat,
    our_table,
    plain_table,
    saved_games,
    sometimes_nan,
    transcript,
    without_mask,
)
from rainbow_envs import IllegalMoveError, ResetNeededError, record, stack_frames

pytestmark = pytest.mark.filterwarnings(
    "ignore::rainbow_envs.IllegalMoveWarning",  # wrappers that repeat actions ignore masks
    "ignore:.*Step received an",
    "ignore:.*fork.*:DeprecationWarning",
)
every_game = pytest.mark.parametrize("game_id", MODULES)
both_apis = pytest.mark.parametrize("api", ["aec", "parallel"])
each_case = partial(pytest.mark.parametrize, ("name", "arguments"))

TAKE_MASKS = [
    ("action_lambda_v1", (lambda action, space: action // 2, lambda space: space)),
    ("clip_reward_v0", (-0.01, 0.02)),
    ("delay_observations_v0", (2,)),
    ("frame_skip_v0", (3,)),
    ("nan_noop_v0", (1,)),
    ("nan_random_v0", ()),
    ("nan_zeros_v0", ()),
    ("observation_lambda_v0", (lambda seen, space: seen, lambda space: space)),
    ("pad_action_space_v0", ()),
    ("reward_lambda_v0", (lambda reward: reward * 3,)),
    ("sticky_actions_v0", (0.3,)),
]
TAKE_ARRAYS = [
    ("agent_indicator_v0", (False,)),
    ("dtype_v0", (np.float32,)),
    ("flatten_v0", ()),
    ("frame_stack_v1", (2,)),
    ("frame_stack_v2", (3, 0)),
    ("max_observation_v0", (2,)),
    ("normalize_obs_v0", (-1.0, 2.0)),
    ("pad_observations_v0", ()),
    ("reshape_v0", ((1, 1),)),
]
REFUSED = [
    ("black_death_v3", ()),
    ("clip_actions_v0", ()),
    ("color_reduction_v0", ()),
    ("resize_v1", (8, 8)),
    ("scale_actions_v0", (2,)),
]
FOR_TABLES_ONLY = {"agent_indicator_v0", "pad_action_space_v0", "pad_observations_v0"}
VECTORS = [
    *("concat_vec_envs_v1", "pettingzoo_env_to_vec_env_v1", "vectorize_aec_env_v0"),
    *("gym_vec_env_v0", "stable_baselines3_vec_env_v0"),
]
FOR_TENSORFLOW_1 = ["stable_baselines_vec_env_v0"]


def wrapped(env, name, arguments):
    space = env.observation_space
    space = space("player_0") if callable(space) else space
    if name in ("normalize_obs_v0", "agent_indicator_v0"):
        env = supersuit.dtype_v0(env, np.float32)
    if name == "agent_indicator_v0":  # its space is right only if all values have one bound
        env = supersuit.normalize_obs_v0(env)
    return getattr(supersuit, name)(env, *([(1, *space.shape)] if "reshape" in name else arguments))


def concatenated(table, **arguments):
    return supersuit.concat_vec_envs_v1(
        supersuit.pettingzoo_env_to_vec_env_v1(table), 4, **arguments
    )


def distinct(rows):
    return len({row.tobytes() for row in rows})


def test_nothing_is_left_out():
    swept = {name for name, _ in TAKE_MASKS + TAKE_ARRAYS + REFUSED} | {*VECTORS, *FOR_TENSORFLOW_1}
    assert swept == {name for name in dir(supersuit) if re.search(r"_v\d+$", name)}


@every_game
@both_apis
@each_case(TAKE_MASKS)
def test_wrappers_that_take_masks(game_id, api, name, arguments, tmp_path):
    choose = sometimes_nan if name == "nan_noop_v0" else legal_action
    wrap = partial(wrapped, name=name, arguments=arguments)
    check_beside_a_plain_env(wrap, api, game_id, tmp_path, choose)


@every_game
@both_apis
@each_case(TAKE_ARRAYS)
def test_wrappers_that_take_arrays(game_id, api, name, arguments, tmp_path):
    def wrap(env):
        return wrapped(without_mask(env), name, arguments)

    check_beside_a_plain_env(wrap, api, game_id, tmp_path)


@every_game
@each_case([case for case in TAKE_MASKS + TAKE_ARRAYS if case[0] not in FOR_TABLES_ONLY])
def test_wrappers_over_the_gymnasium_env(game_id, name, arguments):
    ours, plain = (wrapped(env, name, arguments) for env in (our_seat(game_id), PlainSeat(game_id)))
    assert_close(transcript(ours), transcript(plain))


@both_apis
@each_case(TAKE_ARRAYS + REFUSED)
def test_what_is_refused_is_refused_for_any_masked_env(api, name, arguments):
    def use(env):
        env = getattr(supersuit, name)(env, *arguments)
        env.reset(seed=0)
        for _ in range(4):
            env.step(0 if api == "aec" else dict.fromkeys(env.agents, 0))

    check_refused_alike(use, our_table(api, BUNNY), plain_table(api, BUNNY))


def test_normalizing_integers_is_refused():
    with pytest.raises(AssertionError):
        supersuit.normalize_obs_v0(our_seat(BUNNY))


def test_a_nan_becomes_a_float_or_an_action_that_ignores_the_mask():
    zeros, guesses = (
        wrap(our_table("aec", BUNNY, on_illegal="raise"))
        for wrap in (supersuit.nan_zeros_v0, supersuit.nan_random_v0)
    )
    zeros.reset(seed=0)
    with pytest.raises(IllegalMoveError, match="whole number"):
        zeros.step(np.nan)
    guesses.reset(seed=0)
    guesses.action_space("player_0").seed(0)
    with pytest.raises(IllegalMoveError, match="pile is empty"):
        guesses.step(np.nan)


def test_black_death_misses_the_end_and_the_next_step_says_so():
    env = supersuit.black_death_v3(without_mask(our_table("parallel", BUNNY, max_cycles=1)))
    env.reset(seed=0)
    flips = dict.fromkeys(env.agents, 0)
    assert not any(env.step(flips)[3].values())
    with pytest.raises(ResetNeededError):
        env.step(flips)


def test_a_random_number_of_skipped_frames():
    env = supersuit.frame_skip_v0(our_table("parallel", BUNNY, max_cycles=99), (1, 4))
    env.reset(seed=0)
    waits = dict.fromkeys(env.agents, 1)
    ticks = [env.step(waits) and env.game.view(0).tick for _ in range(20)]
    assert set(np.diff(ticks)) == {1, 2, 3, 4}


@pytest.mark.parametrize("before", [None, {}, {"seed": 0}], ids=["fresh", "reset", "seeded"])
class TestCopiesDealDifferentGames:
    @staticmethod
    def used(env, before):
        if before is not None:
            env.reset(**before)
        return env

    @pytest.mark.parametrize("wrap", [lambda env: env, record, stack_frames])
    @pytest.mark.parametrize(
        ("num_cpus", "base_class"), [(0, "stable_baselines3"), (0, "gymnasium"), (2, "gymnasium")]
    )
    def test_parallel(self, before, wrap, num_cpus, base_class):
        table = self.used(wrap(MODULES[CELESTIAL].parallel_env(2)), before)
        envs = concatenated(table, num_cpus=num_cpus, base_class=base_class)
        seen = envs.reset()[0] if base_class == "gymnasium" else envs.reset()
        envs.close()
        assert distinct(seen["observation"][::2]) == 4

    def test_aec(self, before):
        envs = supersuit.vectorize_aec_env_v0(self.used(MODULES[CELESTIAL].env(2), before), 4)
        envs.reset()
        assert distinct(seen["observation"] for seen in envs.last()[0]) == 4

    @pytest.mark.parametrize(
        ("name", "multiprocessing"),
        [
            ("gym_vec_env_v0", False),
            ("gym_vec_env_v0", True),
            ("stable_baselines3_vec_env_v0", False),
        ],
    )
    def test_gymnasium(self, before, name, multiprocessing):
        env = self.used(gymnasium.make(GYMNASIUM_IDS[CELESTIAL], seat=0), before)
        envs = getattr(supersuit, name)(env, 2, multiprocessing)
        seen = envs.reset()[0] if name == "gym_vec_env_v0" else envs.reset()
        envs.close()
        assert distinct(seen) == 2


@every_game
def test_a_seeded_vector_plays_and_records_each_seeds_games(game_id, tmp_path):
    envs, rng = (
        concatenated(record(our_table("parallel", game_id), tmp_path)),
        np.random.default_rng(0),
    )
    (seen, _), endings = envs.reset(seed=5), 0
    for _ in range(60):
        actions = [any_legal(mask, rng) for mask in seen["action_mask"]]
        seen, _, terminated, truncated, infos = envs.step(np.array(actions))
        is_over = (terminated | truncated).astype(bool)
        assert ["terminal_observation" in info for info in infos] == is_over.tolist()
        endings += is_over[::3].sum()
    seeds = [seed for seed, _ in saved_games(tmp_path)]
    assert len(set(seeds)) == len(seeds) == endings > 4
    assert {5, 6, 7, 8} < set(seeds)


def test_seeded_vectors_in_several_processes_overlap_for_any_env():
    for make in (our_table, plain_table):
        envs = concatenated(make("parallel", CELESTIAL), num_cpus=2)
        seen, _ = envs.reset(seed=0)
        envs.close()
        assert distinct(seen["observation"][::3]) == 3


def test_gymnasium_envs_cannot_be_concatenated():
    def use(env):
        supersuit.concat_vec_envs_v1(env, 2).reset()

    check_refused_alike(use, our_seat(BUNNY), gymnasium.make("CartPole-v1"))


def test_the_vectors_info_at_a_games_end_is_the_next_games():
    envs = supersuit.pettingzoo_env_to_vec_env_v1(MODULES[BUNNY].parallel_env(2, cards_per_color=1))
    (seen, _), rng, rewards = envs.reset(seed=0), np.random.default_rng(0), np.zeros(2)
    while not rewards.any():
        seen, rewards, *_, infos = envs.step([any_legal(mask, rng) for mask in seen["action_mask"]])
    assert sorted(rewards) == [-1, 1]
    assert [info["score"] for info in infos] == [0, 0]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # in its __del__
def test_aec_vectors_in_other_processes_take_no_masks():
    use = partial(supersuit.vectorize_aec_env_v0, num_envs=2, num_cpus=2)
    check_refused_alike(use, our_table("aec", BUNNY), plain_table("aec", BUNNY))
