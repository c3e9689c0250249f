"""Every wrapper, conversion and helper in `pettingzoo.utils`, on either side of ours."""

import inspect
import random

import numpy as np
import pettingzoo
import pytest
from pettingzoo import utils
from pettingzoo.utils import conversions, wrappers

from helpers.envs import BUNNY, CELESTIAL, MODULES
from helpers.wrappers import (
    assert_close,
    check_beside_a_plain_env,
    check_refused_alike,
    fake_video_encoder,
    legal_action,
    our_table,
    plain_table,
    saved_games,
    sometimes_nan,
    transcript,
    without_mask,
)
from rainbow_envs import record, stack_frames

# Wrappers that repeat or invent actions ignore masks, and say when they replace a NaN.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_game = pytest.mark.parametrize("game_id", MODULES)
both_apis = pytest.mark.parametrize("api", ["aec", "parallel"])

#: The forms that do not follow the pattern `NameV1` and `NameParallelV1`.
FORMS = {
    "AssertOutOfBoundsWrapper": ("AssertOutOfBoundsWrapper", None),
    "BaseWrapper": ("BaseWrapper", "BaseParallelWrapper"),
    "BlackDeath": (None, "BlackDeathParallelV4"),
    "CaptureStdoutWrapper": ("CaptureStdoutWrapper", None),
    "ClipOutOfBoundsWrapper": ("ClipOutOfBoundsWrapper",) * 2,
    "FrameStack": ("FrameStackV3",) * 2,
    "MultiEpisode": ("MultiEpisodeEnv", "MultiEpisodeParallelEnv"),
    "OrderEnforcingWrapper": ("OrderEnforcingWrapper", None),
    "RecordVideo": ("RecordVideo", "RecordVideoParallel"),
    "TerminateIllegalWrapper": ("TerminateIllegalWrapper", None),
}
TAKE_MASKS = [
    ("AssertOutOfBoundsWrapper", {}),
    ("BaseWrapper", {}),
    ("ClipReward", {"min_reward": -0.01, "max_reward": 0.02}),
    ("DelayObservation", {"delay": 2}),
    ("FlattenObservation", {}),
    ("FrameSkip", {"num_frames": 3}),
    ("MultiEpisode", {"num_episodes": 3}),
    ("NanNoop", {"no_op_action": 1}),
    ("NanRandom", {}),
    ("OrderEnforcingWrapper", {}),
    ("PadActionSpace", {}),
    ("StickyAction", {"repeat_action_probability": 0.3}),
    ("TerminateIllegalWrapper", {"illegal_reward": -5}),
]
TAKE_ARRAYS = [
    ("AgentIndicator", {"type_only": False}),
    ("AgentIndicator", {"type_only": True}),
    ("BlackDeath", {}),
    ("DtypeObservation", {"dtype": np.float32}),
    ("FrameStack", {"stack_size": 2}),
    ("FrameStack", {"stack_size": 3, "stack_dim": 0, "initial": "zeros"}),
    ("MaxObservation", {"memory": 2}),
    ("PadObservations", {}),
    ("RescaleObservation", {"min_obs": -1.0, "max_obs": 2.0}),
    ("ReshapeObservation", {"shape": (1, 1)}),
]
TAKE_PIXELS_OR_REAL_ACTIONS = [
    ("ClipOutOfBoundsWrapper", {}),
    ("ColorReductionObservation", {}),
    ("NanZeros", {}),
    ("ScaleAction", {"scale": 2}),
]


def forms(name):
    names = FORMS.get(name, (f"{name}V1", f"{name}ParallelV1"))
    return {api: form for api, form in zip(("aec", "parallel"), names, strict=True) if form}


def wrapper(name, api):
    return getattr(wrappers, forms(name)[api])


def each_form(cases):
    rows = [(name, api, arguments) for name, arguments in cases for api in forms(name)]
    return pytest.mark.parametrize(("name", "api", "arguments"), rows)


def stock(api):
    """A game of PettingZoo's own, with masks and numbered actions."""
    env = pettingzoo.make("aec", "classic/tictactoe-v3")
    return env if api == "aec" else utils.turn_based_aec_to_parallel(env)


def sometimes_illegal(env, seat, rng):
    mask = env.unwrapped.game.observe(seat)["action_mask"]
    return int(mask.argmin()) if rng.random() < 0.1 else legal_action(env, seat, rng)


def test_nothing_is_left_out():
    names = [name for name, _ in TAKE_MASKS + TAKE_ARRAYS + TAKE_PIXELS_OR_REAL_ACTIONS]
    names += ["CaptureStdoutWrapper", "RecordVideo"]
    assert {form for name in names for form in forms(name).values()} == set(wrappers.__all__)
    assert {name for name, _ in inspect.getmembers(utils, inspect.isfunction)} == {
        *("aec_to_parallel", "parallel_to_aec", "turn_based_aec_to_parallel"),
        *("average_total_reward", "random_demo", "save_observation"),
    }


@every_game
@each_form(TAKE_MASKS)
def test_wrappers_that_take_masks(game_id, name, api, arguments, tmp_path):
    def wrap(env):
        return wrapper(name, api)(env, **arguments)

    choose = sometimes_nan if name.startswith("Nan") else legal_action
    choose = sometimes_illegal if name == "TerminateIllegalWrapper" else choose
    check_beside_a_plain_env(wrap, api, game_id, tmp_path, choose)


@every_game
@each_form(TAKE_ARRAYS)
def test_wrappers_that_take_arrays(game_id, name, api, arguments, tmp_path):
    def wrap(env):
        env = without_mask(env)
        if name == "ReshapeObservation":
            return wrapper(name, api)(env, (1, *env.observation_space("player_0").shape))
        if name == "RescaleObservation":
            env = wrapper("DtypeObservation", api)(env, np.float32)
        return wrapper(name, api)(env, **arguments)

    check_beside_a_plain_env(wrap, api, game_id, tmp_path)


@each_form(TAKE_ARRAYS + TAKE_PIXELS_OR_REAL_ACTIONS)
def test_what_is_refused_is_refused_for_pettingzoos_own_games(name, api, arguments):
    def use(env):
        wrapper(name, api)(env, **arguments).reset()

    check_refused_alike(use, our_table(api, BUNNY), stock(api))


def test_a_random_number_of_skipped_frames_follows_the_seed():
    def ticks(seed):
        env = wrappers.FrameSkipParallelV1(our_table("parallel", BUNNY, max_cycles=99), (1, 4))
        env.reset(seed=seed)
        waits = dict.fromkeys(env.agents, 1)
        return np.diff([env.step(waits) and env.game.view(0).tick for _ in range(20)]).tolist()

    assert ticks(0) == ticks(0) != ticks(1)
    assert set(ticks(0)) == {1, 2, 3, 4}


def test_captured_stdout_is_empty_since_human_mode_is_a_window(tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = wrappers.CaptureStdoutWrapper(our_table("aec", BUNNY, render_mode="human"))
    env.reset(seed=0)
    assert env.render() == ""
    env.close()


@both_apis
@pytest.mark.parametrize("ours", [record, stack_frames])
@pytest.mark.parametrize("is_outside", [False, True])
def test_videos_get_a_frame_a_step(api, ours, is_outside, tmp_path, monkeypatch):
    frames = fake_video_encoder(monkeypatch)
    env = our_table(api, BUNNY, render_mode="rgb_array", max_cycles=2)
    settings = {"video_folder": str(tmp_path), "gc_trigger": None}
    film = wrapper("RecordVideo", api)
    env = ours(film(env, **settings)) if is_outside else film(ours(env), **settings)
    transcript(env)
    assert len(frames()) == (1 + 9 if api == "aec" else 1 + 2)
    assert np.array_equal(frames()[-1], env.unwrapped.render())


@pytest.mark.parametrize(
    ("name", "api", "game_id"),
    [
        ("aec_to_parallel", "aec", BUNNY),
        *(("parallel_to_aec", "parallel", game_id) for game_id in MODULES),
        *(("turn_based_aec_to_parallel", "aec", game_id) for game_id in MODULES),
    ],
)
def test_conversions(name, api, game_id, tmp_path):
    check_beside_a_plain_env(getattr(utils, name), api, game_id, tmp_path)


def test_turns_are_not_converted_into_simultaneous_moves():
    check_refused_alike(utils.aec_to_parallel, our_table("aec", CELESTIAL), stock("aec"))


def test_converted_constructors_take_our_options():
    module = MODULES[BUNNY]
    converted = conversions.parallel_wrapper_fn(module.env)(num_players=2, max_cycles=9)
    native = module.parallel_env(num_players=2, max_cycles=9)
    assert [row[3:] for row in transcript(converted)] == [row[3:] for row in transcript(native)]
    assert conversions.aec_wrapper_fn(module.parallel_env)(num_players=5).max_num_agents == 5


@every_game
@pytest.mark.parametrize("name", ["average_total_reward", "random_demo"])
def test_the_demos_report_what_the_seats_earned(game_id, name, tmp_path, monkeypatch):
    monkeypatch.setattr(random, "choice", random.Random(0).choice)
    env = record(our_table("aec", game_id, on_illegal="raise"), tmp_path)
    reported = getattr(utils, name)(env, 1)
    assert reported == pytest.approx(env.replay.to_arrays()["reward"].sum(), abs=1e-5)
    assert len(saved_games(tmp_path)) == 1


def test_only_pixels_are_saved_as_images(tmp_path):
    def use(env):
        env.reset()
        utils.save_observation(env, save_dir=tmp_path)

    check_refused_alike(use, our_table("aec", BUNNY), stock("aec"))


@both_apis
@pytest.mark.parametrize(("asked", "limit"), [(5, 5), (-1, None), (None, None)])
def test_make_with_max_cycles(api, asked, limit):
    spec = pettingzoo.spec(api, "rainbow/bunny_bop_v0")
    for name in (spec, spec.id, "rainbow/bunny_bop"):
        env = pettingzoo.make(api, name, max_cycles=asked)
        assert env.max_cycles == (limit or MODULES[BUNNY].env().max_cycles)


@every_game
def test_a_wrapper_may_end_the_episode_by_setting_the_flags(game_id):
    endings = []
    for env in (our_table("aec", game_id), plain_table("aec", game_id)):
        env.reset(seed=0)
        env.truncations = dict.fromkeys(env.agents, True)
        endings.append([(env.last()[1:4], env.step(None)) for _ in env.agent_iter()])
    assert_close(*endings)
    assert len(endings[0]) == 3
