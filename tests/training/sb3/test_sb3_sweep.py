"""Every public name of SB3's wrappers, evaluation, monitor and callbacks, over `make_vec_env`.

Each case is given `make`, which returns a new env, and must give the same result for ours as for
SB3's own `DummyVecEnv` of monitored Gymnasium envs, dealt the same games.
"""

import csv
import importlib
import inspect
import pickle
import pkgutil
import sys
import types
import warnings
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable import callbacks as masked_callbacks
from sb3_contrib.common.maskable import evaluation as masked_evaluation
from sb3_contrib.common.maskable import utils as masked_utils
from stable_baselines3.common import callbacks, evaluation, monitor, vec_env
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize
from stable_baselines3.common.vec_env.base_vec_env import tile_images
from stable_baselines3.common.vec_env.util import dict_to_obs, obs_space_info

from rainbow_envs import celestial_rainbows_v0
from rainbow_envs.core.catalog import find_game
from rainbow_training import make_vec_env

ENVS = 3
SETTINGS = {"seat": 1, "num_players": 2, "reward": "cards"}
GAMES = {
    "celestial-rainbows": ("rainbow/CelestialRainbows-v0", "partners", {"max_cycles": 3}),
    "bunny-bop": ("rainbow/BunnyBop-v0", "opponents", {"max_cycles": 15, "cards_per_color": 1}),
}
CASES = {}


def covers(*names):
    def register(case):
        CASES.setdefault(case, []).extend(names)
        return case

    return register


def last_legal(observations, masks):
    return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)


def ours(game, **more):
    return make_vec_env(game, ENVS, others=last_legal, seed=5, **SETTINGS, **GAMES[game][2], **more)


def theirs(game, kind=DummyVecEnv, **more):
    name, others, options = GAMES[game]

    def one():
        env = gymnasium.make(name, **{others: last_legal}, **SETTINGS, **options, **more)
        return monitor.Monitor(gymnasium.wrappers.DtypeObservation(env, np.float32))

    env = kind([one] * ENVS)
    env._seeds = list(ours(game).seed(5))
    return env


def timeless(info):
    episode = info["episode"]
    return info | {"episode": [round(float(episode["r"]), 5), episode["l"]]}


def played(env, steps=40):
    seen = env.reset()
    record = [seen]
    for _ in range(steps):
        seen, rewards, dones, infos = env.step(last_legal(seen, masked_utils.get_action_masks(env)))
        record.append([seen, rewards, dones, [timeless(infos[i]) for i in np.flatnonzero(dones)]])
    assert steps < 40 or any(step[3] for step in record[1:])
    return record


def learned(env, callback=None, steps=144):
    set_random_seed(0)  # a model's own seed would also choose the deals
    sizes = {"n_steps": 16, "batch_size": 48, "n_epochs": 1, "policy_kwargs": {"net_arch": [8]}}
    return MaskablePPO("MlpPolicy", env, **sizes).learn(steps, callback)


def weights(model):
    return model.num_timesteps, model.policy.parameters_to_vector()


class Masked:
    """What SB3's own evaluation needs: a model that asks for the masks itself."""

    def __init__(self, env):
        self.env = env

    def predict(self, seen, **_):
        return last_legal(seen, masked_utils.get_action_masks(self.env)), None


# Vector envs


@covers("VecEnv", "DummyVecEnv")
def stepping(make):
    env = make()
    return played(env), env.reset_infos, env.action_space.n, env.observation_space.high


@covers("VecEnv")
def reaching_in(make):
    env = make()
    played(env, 7)
    env.set_attr("label", "mine", indices=[2])
    names = ["options", "state_space", "render_mode", "num_nothing", "action_masks", "game"]
    return [
        [env.has_attr(name) for name in names],
        [env.get_attr(name, 1) for name in names[:3]],
        env.get_attr("label", 2),
        env.has_attr("label"),
        [game.to_dict() for game in env.get_attr("game", [2, 0])],
        env.env_method("state"),
        env.env_method("action_masks", indices=1),
        env.env_method("get_wrapper_attr", "options"),
        env.get_attr("encoding")[0].action_names,
        [env.env_is_wrapped(kind) for kind in (monitor.Monitor, gymnasium.wrappers.ClipReward)],
    ]


@covers("VecEnv")
def options_for_each(make):
    env = make()
    options = env.get_attr("options")[0].to_dict()
    spec = find_game(make.game)
    one, other = ({"position": spec.game_type(seed=s, **options).to_dict()} for s in (1, 2))
    env.set_options([one, {}, other])
    each = played(env)
    env.set_options(other)
    return each, played(env), played(env, 1)


@covers("VecEnv", "tile_images")
def drawing(make):
    env, text = make(render_mode="rgb_array"), make(render_mode="ansi", render_seat=1)
    played(env, 3), played(text, 3)
    assert np.array_equal(env.render(), tile_images(env.get_images()))
    with pytest.warns(UserWarning, match="rgb_array"):
        blank = text.get_images()
    return env.render()[::9, ::9], env.metadata["render_fps"], text.env_method("render"), blank


@covers("VecVideoRecorder")
def recording(make):
    """MoviePy is no dependency, so the frames are caught on their way to it."""
    clips = types.SimpleNamespace(ImageSequenceClip=mock.Mock())
    with pytest.MonkeyPatch.context() as patch:
        for name in ("moviepy", "moviepy.video.io.ImageSequenceClip"):
            patch.setitem(sys.modules, name, clips)
        env = make(render_mode="rgb_array")
        played(vec_env.VecVideoRecorder(env, "videos", lambda step: step == 0, 2), 3)
    (frames,), rate = clips.ImageSequenceClip.call_args
    return np.array(frames)[:, ::9, ::9], rate


@covers("VecNormalize")
def normalizing(make):
    env = VecNormalize(make(), clip_obs=3)
    model = learned(env)
    env.save("statistics")
    loaded = VecNormalize.load("statistics", make())
    return weights(model), model.rollout_buffer.observations, env.obs_rms.var, played(loaded)


@covers("VecFrameStack", "StackedObservations")
def stacking(make):
    inner, outer = VecNormalize(make()), vec_env.VecFrameStack(make(), 2, "first")
    return played(vec_env.VecFrameStack(inner, 3)), played(VecNormalize(outer))


@covers("VecCheckNan")
def checking(make):
    return played(vec_env.VecCheckNan(make(), raise_exception=True))


@covers("VecTransposeImage", "VecExtractDictObs")
def refusing(make):
    messages = []
    for wrap in vec_env.VecTransposeImage, lambda env: vec_env.VecExtractDictObs(env, "key"):
        with pytest.raises(AssertionError) as refused:
            wrap(make())
        messages.append(str(refused.value)[:50])
    return messages


@covers("VecEnvWrapper", "unwrap_vec_wrapper", "unwrap_vec_normalize", "is_vecenv_wrapped")
def unwrapping(make):
    core = make()
    env = vec_env.VecFrameStack(normalized := VecNormalize(core), 2)
    assert vec_env.unwrap_vec_normalize(env) is normalized
    assert (vec_env.unwrap_vec_wrapper(env, vec_env.VecFrameStack), env.unwrapped) == (env, core)
    return vec_env.is_vecenv_wrapped(env, VecMonitor), env.returns, env.get_attr("options")


@covers("sync_envs_normalization")
def syncing(make):
    played(trained := VecNormalize(make()))
    vec_env.sync_envs_normalization(trained, held_out := VecNormalize(make(), training=False))
    return played(held_out)


@covers("CloudpickleWrapper")
def pickling(make):
    played(env := make(), 5)
    return played(pickle.loads(pickle.dumps(vec_env.CloudpickleWrapper(env))).var)


@covers("obs_space_info", "dict_to_obs")
def describing(make):
    env = make()
    return obs_space_info(env.observation_space), dict_to_obs(env.observation_space, {None: 1})


# Monitors and evaluation


@covers("Monitor")
def monitoring(make):
    played(env := make())
    methods = "get_episode_lengths", "get_total_steps"
    rewards = [np.round(own, 5) for own in env.env_method("get_episode_rewards")]
    times = [len(own) for own in env.env_method("get_episode_times")]
    return rewards, times, [env.env_method(name) for name in methods]


@covers("VecMonitor", "ResultsWriter", "get_monitor_files")
def logging(make):
    with pytest.warns(UserWarning, match="already wrapped"):
        env = VecMonitor(make(), "log", ("score", "seat", "illegal_move"))
    record = played(env)
    env.close()
    (file,) = monitor.get_monitor_files(".")
    rows = csv.DictReader(Path(file).read_text("utf-8").splitlines()[1:])
    return record, [row | {"t": 0} for row in rows]


@covers("load_results", "LoadMonitorResultsError")
def loading_logs(make):
    pytest.importorskip("pandas", reason="SB3 reads its logs with pandas")
    with pytest.raises(monitor.LoadMonitorResultsError):
        monitor.load_results(".")
    logging(make)
    return monitor.load_results(".")[["r", "l", "score"]].to_numpy()


@covers("evaluate_policy")
def evaluating(make):
    """Under VecNormalize too, the returns are the true ones."""
    found = []
    for env in make(), VecNormalize(make()):
        with warnings.catch_warnings(action="error", category=UserWarning):
            found.append(
                evaluation.evaluate_policy(Masked(env), env, 7, return_episode_rewards=True)
            )
    np.testing.assert_allclose(*found)
    return found


@covers("evaluate_policy", "get_action_masks", "is_masking_supported")
def evaluating_with_masks(make):
    env = VecNormalize(make())
    assert masked_utils.is_masking_supported(env)
    return masked_evaluation.evaluate_policy(learned(make()), env, 7, return_episode_rewards=True)


# Callbacks


@covers("MaskableEvalCallback", "StopTrainingOnNoModelImprovement")
def evaluating_while_learning(make):
    stop = callbacks.StopTrainingOnNoModelImprovement(0)
    check = masked_callbacks.MaskableEvalCallback(
        VecNormalize(make()), None, stop, 3, 8, log_path=".", best_model_save_path=".", verbose=0
    )
    model = learned(VecNormalize(make()), check, 1000)
    assert model.num_timesteps < 1000
    return weights(model), check.evaluations_results, weights(MaskablePPO.load("best_model"))


@covers("EvalCallback", "EventCallback", "StopTrainingOnRewardThreshold")
def evaluating_without_masks(make):
    held_out = make()
    check = callbacks.EvalCallback(
        held_out, callbacks.StopTrainingOnRewardThreshold(-9), None, 3, 8
    )
    with mock.patch.object(MaskablePPO, "predict", Masked(held_out).predict):
        return weights(learned(make(), check)), check.best_mean_reward


@covers("CheckpointCallback")
def checkpointing(make):
    learned(VecNormalize(make()), callbacks.CheckpointCallback(32, ".", save_vecnormalize=True))
    env = VecNormalize.load("rl_model_vecnormalize_96_steps.pkl", make())
    return weights(MaskablePPO.load("rl_model_96_steps", env).learn(48))


@covers("StopTrainingOnMaxEpisodes")
def counting_episodes(make):
    return weights(learned(make(), callbacks.StopTrainingOnMaxEpisodes(2), 1000))


@covers("BaseCallback", "ConvertCallback", "CallbackList", "EveryNTimesteps")
@covers("LogEveryNTimesteps", "ProgressBarCallback")
def watching(make):
    seen = []
    note = callbacks.ConvertCallback(lambda local, _: not seen.append(local["rewards"].copy()))
    each = [callbacks.EveryNTimesteps(9, note), callbacks.LogEveryNTimesteps(30)]
    model = learned(make(), callbacks.CallbackList([*each, callbacks.ProgressBarCallback()]))
    return seen, [timeless({"episode": episode}) for episode in model.ep_info_buffer]


def assert_alike(one, other):
    if isinstance(one, dict):
        assert one.keys() == other.keys()
        one, other = list(one.values()), [other[key] for key in one]
    if isinstance(one, list | tuple):
        for pair in zip(one, other, strict=True):
            assert_alike(*pair)
    elif np.asarray(one).dtype.kind in "biuf":
        np.testing.assert_allclose(np.asarray(one, float), np.asarray(other, float), atol=1e-4)
    else:
        assert one == other


@pytest.mark.filterwarnings("ignore:rich is experimental", "ignore:.*is out of date")
@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_it_behaves_as_over_a_dummy_vec_env(case, game, tmp_path, monkeypatch):
    results = []
    for kind in (ours, theirs):
        (tmp_path / kind.__name__).mkdir()
        monkeypatch.chdir(tmp_path / kind.__name__)

        def make(kind=kind, **more):
            return kind(game, **more)

        make.game = game
        results.append(case(make))
    assert_alike(*results)


def test_subproc_vec_env_plays_the_same_games_under_a_replaced_power(replace_power):
    replace_power("prism", lambda state: None)
    position = celestial_rainbows_v0.Game(2, seed=0).to_dict()
    position["deck"].remove("prism")
    position |= {"powers": [{"power": "prism", "owner": 0}], "player": 1}
    results = []
    for kind in DummyVecEnv, partial(vec_env.SubprocVecEnv, start_method="spawn"):
        with closing(
            theirs("celestial-rainbows", lambda makers, kind=kind: kind(makers[:1]))
        ) as env:
            env.set_options({"position": position})
            env.reset()
            env.step(np.array([env.get_attr("encoding")[0].action_from_text("power prism")]))
            results.append([env.get_attr("game")[0].view(0).built, played(env)])
    assert results[0][0] == 0
    assert_alike(*results)


def test_no_public_name_is_left_out():
    names = [f"{vec_env.__name__}.{each.name}" for each in pkgutil.iter_modules(vec_env.__path__)]
    modules = [vec_env, evaluation, monitor, callbacks, *map(importlib.import_module, names)]
    public = {
        name
        for module in (*modules, masked_callbacks, masked_evaluation, masked_utils)
        for name, value in vars(module).items()
        if inspect.isclass(value) or inspect.isfunction(value)
        if value.__module__ == module.__name__ and not name.startswith("_")
    }
    assert public == {"SubprocVecEnv"}.union(*CASES.values())


def test_a_saved_model_moves_between_the_gymnasium_env_and_ours(tmp_path):
    makers = [lambda: gymnasium.make("rainbow/BunnyBop-v0"), lambda: make_vec_env("bunny-bop", 1)]
    for trained_on, goes_on in makers, makers[::-1]:
        MaskablePPO("MlpPolicy", trained_on(), n_steps=8, n_epochs=1).save(tmp_path / "model")
        assert MaskablePPO.load(tmp_path / "model", goes_on()).learn(1).num_timesteps >= 8
