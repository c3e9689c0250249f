"""Every wrapper and constructor of Gymnasium's, over the single-seat env and the vector env."""

import multiprocessing
import random
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL, GYMNASIUM_IDS, MODULES, any_legal
from helpers.wrappers import (
    PlainSeat,
    assert_close,
    check_refused_alike,
    fake_video_encoder,
    our_seat,
    seat_settings,
    transcript,
)
from rainbow_envs import InputError, independent_seeds

# Wrappers that repeat actions ignore masks.
pytestmark = pytest.mark.filterwarnings("ignore::rainbow_envs.IllegalMoveWarning")
every_game = pytest.mark.parametrize("game_id", MODULES)
each_case = partial(pytest.mark.parametrize, ("name", "arguments"))

HALVED = {"func": lambda action: action // 2, "action_space": None}
ALONE_OR_VECTORIZED = [
    ("ClipReward", {"min_reward": -0.01, "max_reward": 0.02}),
    ("DtypeObservation", {"dtype": np.float64}),
    ("FlattenObservation", {}),
    ("NormalizeObservation", {"epsilon": 1e-2}),
    ("NormalizeReward", {"gamma": 0.9, "epsilon": 1e-2}),
    ("RecordEpisodeStatistics", {"buffer_length": 2, "stats_key": "game"}),
    ("RescaleObservation", {"min_obs": -1.0, "max_obs": 1.0}),
    ("ReshapeObservation", {}),
    ("TransformAction", HALVED),
    ("TransformObservation", {"func": lambda seen: seen // 2, "observation_space": None}),
    ("TransformReward", {"func": lambda reward: reward * 3}),
]
ALONE = [
    ("Autoreset", {}),
    ("DelayObservation", {"delay": 2}),
    ("DiscretizeObservation", {"bins": 3, "multidiscrete": True}),
    ("FrameStackObservation", {"stack_size": 3}),
    ("FrameStackObservation", {"stack_size": 2, "padding_type": "zero"}),
    ("MaxAndSkipObservation", {"skip": 2}),
    ("OrderEnforcing", {"disable_render_order_enforcing": True}),
    ("PassiveEnvChecker", {}),
    ("RepeatAction", {"num_repeats": 2}),
    ("StickyAction", {"repeat_action_probability": 0.3, "repeat_action_duration": (1, 3)}),
    ("TimeAwareObservation", {}),
    ("TimeAwareObservation", {"flatten": False, "normalize_time": True, "dict_time_key": "t"}),
    ("TimeLimit", {"max_episode_steps": 2}),
]
VECTORIZED = [
    ("DictInfoToList", {}),
    ("VectorizeTransformAction", {"wrapper": wrappers.TransformAction, **HALVED}),
    ("VectorizeTransformObservation", {"wrapper": wrappers.DtypeObservation, "dtype": np.float64}),
    ("VectorizeTransformReward", {"wrapper": wrappers.ClipReward, "max_reward": 0.01}),
]
REFUSED = [
    ("AtariPreprocessing", {}),
    ("ClipAction", {}),
    ("DiscretizeAction", {"bins": 3}),
    ("FilterObservation", {"filter_keys": ["observation"]}),
    ("GrayscaleObservation", {}),
    ("RescaleAction", {"min_action": 0, "max_action": 1}),
    ("ResizeObservation", {"shape": (8, 8)}),
]
NOISE = [
    ("AddWhiteNoise", {"probability_of_noise_per_pixel": 0.1}),
    ("ObstructView", {"obstructed_pixels_ratio": 0.1, "obstruction_width": 40}),
]
DRAWING = ["AddRenderObservation", "HumanRendering", "RecordVideo", "RenderCollection"]
CONVERTING = ["ArrayConversion", "NumpyToTorch"]
FOR_ENVS_WRITTEN_IN_JAX = ["JaxToNumpy", "JaxToTorch"]


def wrapped(env, name, arguments, module=wrappers):
    if name not in module.__all__:
        pytest.skip(f"this Gymnasium has no such {name}")
    if name == "RescaleObservation":
        env = module.DtypeObservation(env, np.float32)
    if name == "ReshapeObservation":
        space = getattr(env, "single_observation_space", env.observation_space)
        arguments = {"shape": (1, *space.shape)}
    if name == "TimeAwareObservation":
        env = wrappers.TimeLimit(env, 200)
    return getattr(module, name)(env, **arguments)


def vector(game_id, mode="vector_entry_point", **settings):
    settings = seat_settings(game_id) | settings
    return gymnasium.make_vec(GYMNASIUM_IDS[game_id], 3, mode, **settings)


def masks_in(info):
    return [each["action_mask"] for each in info] if isinstance(info, list) else info["action_mask"]


def vector_transcript(envs, seed=4, steps=30):
    """Enough steps for each game to end and the next to begin."""
    rng, rows = random.Random(0), [envs.reset(seed=seed)]
    for _ in range(steps):
        rows.append(envs.step(np.array([any_legal(mask, rng) for mask in masks_in(rows[-1][-1])])))
        assert envs.observation_space.shape == rows[-1][0].shape
    envs.close()
    for *_, info in rows:
        if isinstance(info, dict):
            info.get("game", {}).pop("t", None)  # the seconds that a game took
    return rows


def test_nothing_is_left_out():
    cases = ALONE_OR_VECTORIZED + REFUSED
    shared = {name for name, _ in cases} | {*DRAWING, *CONVERTING, *FOR_ENVS_WRITTEN_IN_JAX}
    assert set(wrappers.__all__) <= shared | {name for name, _ in ALONE + NOISE} | {"vector"}
    assert set(wrappers.vector.__all__) <= shared | {name for name, _ in VECTORIZED}


@every_game
@each_case(ALONE_OR_VECTORIZED + ALONE)
def test_a_wrapper_gives_what_it_gives_over_a_plain_env_of_floats(game_id, name, arguments):
    ours, plain = (wrapped(env, name, arguments) for env in (our_seat(game_id), PlainSeat(game_id)))
    assert_close(transcript(ours), transcript(plain))
    assert ours.get_wrapper_attr("action_masks")().any()


@every_game
@each_case(ALONE_OR_VECTORIZED + VECTORIZED)
def test_a_vector_wrapper_gives_what_it_gives_over_a_sync_vector_env(game_id, name, arguments):
    ours, stock = (
        vector_transcript(wrapped(vector(game_id, mode), name, arguments, wrappers.vector))
        for mode in ("vector_entry_point", "sync")
    )
    assert_close(ours, stock)
    assert np.any([step[2] | step[3] for step in ours[1:-1]], axis=0).all()


@each_case(REFUSED)
def test_what_is_refused_is_refused_for_cartpole(name, arguments):
    def use(module, env):
        getattr(module, name)(env, **arguments).reset()

    check_refused_alike(partial(use, wrappers), our_seat(BUNNY), gymnasium.make("CartPole-v1"))
    if name in wrappers.vector.__all__:
        stock = gymnasium.make_vec("CartPole-v1", 3)
        check_refused_alike(partial(use, wrappers.vector), vector(BUNNY), stock)


def test_rescaling_needs_the_cast_that_the_manual_gives():
    for module, env in ((wrappers, our_seat(BUNNY_V1)), (wrappers.vector, vector(BUNNY_V1))):
        for inner, has_fractions in (env, False), (module.DtypeObservation(env, np.float32), True):
            seen, _ = module.RescaleObservation(inner, 0, 1).reset(seed=0)
            assert (seen % 1).any() == has_fractions


@pytest.mark.parametrize("name", CONVERTING)
@pytest.mark.parametrize("module", [wrappers, wrappers.vector], ids=["alone", "vectorized"])
def test_tensors_in_and_out(name, module):
    pytest.importorskip("array_api_compat")
    torch = pytest.importorskip("torch")
    plain, env = (our_seat(BUNNY) if module is wrappers else vector(BUNNY) for _ in range(2))
    env = getattr(module, name)(env, *([np, torch] if name == "ArrayConversion" else []))
    action = env.reset(seed=0)[1]["action_mask"].argmax(dim=-1)
    plain.reset(seed=0)
    assert_close(env.step(action), plain.step(action.numpy()))


class TestDrawing:
    @pytest.fixture(autouse=True)
    def no_display(self, monkeypatch):
        monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def test_pixels_as_observations_show_what_render_seat_sees(self):
        env = our_seat(CELESTIAL, render_mode="rgb_array", render_seat=0)
        env = wrappers.AddRenderObservation(env, render_only=False)
        game = MODULES[CELESTIAL].Game(**env.unwrapped.options.to_dict(), seed=0)
        seen, alike, other = (
            env.reset(options={"position": position})[0]
            for position in (game, game.resample(0, seed=1), game.resample(1, seed=1))
        )
        assert env.observation_space.contains(seen)
        np.testing.assert_equal(seen, alike)
        assert not np.array_equal(seen["pixels"], other["pixels"])

    @each_case(NOISE)
    def test_noise_spoils_only_its_own_frame(self, name, arguments):
        env = wrapped(our_seat(BUNNY, render_mode="rgb_array"), name, arguments)
        env.reset(seed=0)
        clean = env.unwrapped.render().copy()
        assert 0.02 < (env.render() != clean).mean() < 0.2
        assert np.array_equal(env.unwrapped.render(), clean)

    @pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
    def test_a_list_mode_collects_a_frame_a_step(self, mode):
        env = our_seat(BUNNY, render_mode=f"{mode}_list")
        env.reset(seed=0)
        env.step(0)
        first, last = env.render()
        assert isinstance(env, wrappers.RenderCollection)
        assert np.array_equal(last, env.unwrapped.render())
        assert not np.array_equal(first, last)

    @pytest.mark.parametrize("module", [wrappers, wrappers.vector], ids=["alone", "vectorized"])
    def test_human_rendering(self, module):
        if module is wrappers.vector:
            pytest.importorskip("cv2")
        make = our_seat if module is wrappers else vector
        env = module.HumanRendering(make(BUNNY, render_mode="rgb_array"))
        env.reset(seed=0)
        assert len({tuple(env.window.get_at((x, 60))) for x in range(env.window.width)}) > 2
        env.close()
        assert make(BUNNY).metadata["render_modes"] == ["ansi", "rgb_array", "human"]

    def test_videos(self, tmp_path, monkeypatch):
        frames, films = fake_video_encoder(monkeypatch), []
        for mode in ("vector_entry_point", "sync"):
            envs = vector(BUNNY, mode, render_mode="rgb_array")
            envs = wrappers.vector.RecordVideo(envs, str(tmp_path / mode), gc_trigger=None)
            vector_transcript(envs, steps=1)
            films.append(frames())
        assert len(films[0]) == 2
        assert np.array_equal(*films)


class TestConstructors:
    @every_game
    @pytest.mark.parametrize("limit", [2, 5, -1])
    def test_max_episode_steps(self, game_id, limit):
        ours, stock = (
            vector_transcript(vector(game_id, mode, max_episode_steps=limit))
            for mode in ("vector_entry_point", "sync")
        )
        assert_close(ours, stock)
        assert ours[2][3].all() == (limit == 2)

    def test_a_masked_reset_restarts_the_count_of_steps(self):
        envs, flips = vector(BUNNY, max_episode_steps=2), np.zeros(3, int)
        envs.reset(seed=0)
        envs.step(flips)
        envs.reset(options={"reset_mask": np.array([False, True, False])})
        assert envs.step(flips)[3].tolist() == [True, False, True]

    @pytest.mark.parametrize("limit", [0, 1.5, "9"])
    def test_a_bad_limit_is_named(self, limit):
        with pytest.raises(InputError, match="max_episode_steps"):
            vector(BUNNY, max_episode_steps=limit)

    @every_game
    @pytest.mark.filterwarnings("error", "ignore:.*v0 is out of date")
    def test_an_env_is_made_again_from_its_spec(self, game_id):
        env = gymnasium.make(GYMNASIUM_IDS[game_id], 4, disable_env_checker=False, num_players=2)
        env = wrappers.FrameStackObservation(env, 2)
        twin = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
        assert_close(transcript(env), transcript(twin))
        envs = vector(game_id, max_episode_steps=4)
        assert_close(vector_transcript(gymnasium.make_vec(envs.spec)), vector_transcript(envs))

    @pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
    @pytest.mark.parametrize(("context", "is_shared"), [("fork", False), ("spawn", True)])
    def test_in_other_processes(self, context, is_shared):
        if context not in multiprocessing.get_all_start_methods():
            pytest.skip(f"this system cannot {context}")
        settings = {"max_cycles": 9, "opponents": "greedy"}
        away = {"vector_kwargs": {"context": context, "shared_memory": is_shared}}
        here, there = (
            gymnasium.make_vec(GYMNASIUM_IDS[BUNNY], 2, mode, **settings, **more)
            for mode, more in (("sync", {}), ("async", away))
        )
        assert_close(vector_transcript(here), vector_transcript(there))

    @every_game
    @pytest.mark.parametrize("mode", ["same", "different"])
    def test_same_step_resets_keep_the_last_observation_and_score(self, game_id, mode):
        keys = {"autoreset_mode": AutoresetMode.SAME_STEP, "observation_mode": mode, "copy": True}
        steps = vector_transcript(vector(game_id, "sync", vector_kwargs=keys))[1:]
        end = next(n for n, step in enumerate(steps) if "final_obs" in step[4])
        seen, _, _, _, info = vector_transcript(vector(game_id))[1 + end]
        (game, *_) = np.flatnonzero(steps[end][4]["_final_obs"])
        assert np.array_equal(steps[end][4]["final_obs"][game], seen[game])
        assert steps[end][4]["final_info"]["score"][game] == info["score"][game]

    def test_wrappers_for_each_env_need_another_mode(self):
        stacking = [partial(wrappers.FrameStackObservation, stack_size=2)]
        assert vector(BUNNY, "sync", wrappers=stacking).reset()[0].shape[:2] == (3, 2)
        with pytest.raises(gymnasium.error.Error, match="wrappers"):
            vector(BUNNY, wrappers=stacking)

    def test_vectors_do_not_share_an_autoreset_mode(self):
        modes = list(AutoresetMode)
        made = [SyncVectorEnv([partial(our_seat, BUNNY)], autoreset_mode=mode) for mode in modes]
        assert [envs.metadata["autoreset_mode"] for envs in made] == modes
        assert "autoreset_mode" not in our_seat(BUNNY).metadata


class TestSeeds:
    @pytest.mark.parametrize("seeds", [[7, 0, 9], [7, None, 9], [None] * 3, None])
    def test_a_seed_or_none_for_each_game(self, seeds):
        ours, stock = vector(CELESTIAL), vector(CELESTIAL, "sync")
        for envs in (ours, stock):
            envs.reset(seed=1)
        for seed in (seeds, None):
            assert_close(ours.reset(seed=seed), stock.reset(seed=seed))

    def test_none_before_any_seed_is_a_fresh_deal(self):
        first, second = (vector(CELESTIAL).reset(seed=[1, None, 2])[0] for _ in range(2))
        assert (first == second).all(axis=1).tolist() == [True, False, True]

    def test_neighboring_seeds_share_deals_as_gymnasiums_do_and_independent_ones_none(self):
        def deals(seed):
            envs = vector(CELESTIAL)
            envs.reset(seed=seed)
            return {table.tobytes() for table in envs.state()}

        assert len(deals(0) & deals(1)) == 2
        assert len(deals(independent_seeds(0, 3)) | deals(independent_seeds(1, 3))) == 6

    def test_seats_and_partners_follow_the_seed_as_released(self):
        envs = gymnasium.make_vec(GYMNASIUM_IDS[CELESTIAL], 6)
        seen, info = envs.reset(seed=3)
        assert info["seat"].tolist() == [0, 3, 2, 2, 0, 0]
        assert seen.sum(axis=1).tolist() == [106, 98, 104, 102, 106, 106]

    def test_the_vector_envs_generator_follows_the_seed(self):
        ours, stock = vector(BUNNY), gymnasium.make_vec("CartPole-v1", 3)
        for envs in (ours, stock):
            envs.reset(seed=5)
        assert ours.np_random_seed == stock.np_random_seed == 5


def test_the_action_space_is_a_discrete_to_every_utility():
    ours = our_seat(BUNNY).action_space
    stock = spaces.Discrete(ours.n)
    assert ours == stock
    for utility in (spaces.flatten_space, partial(gymnasium.vector.utils.batch_space, n=2)):
        assert utility(ours) == utility(stock)
