"""`rainbow export`: our networks choose alike in ONNX, NumPy and torch."""

import shutil
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from helpers.cli import rainbow, refusal
from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL
from helpers.paths import FIXTURES
from rainbow_agents import evaluate, load_policy
from rainbow_agents.networks.architectures import FORWARDS
from rainbow_agents.networks.by_game import forward_passes
from rainbow_envs import make_batch
from rainbow_envs.core.catalog import find_game
from rainbow_training import RainbowPPO, as_policy, export_policy, make_vec_env

OPTIONS = {"num_players": 3, "history": 2, "pad_to": 4}
ROWS, STEPS = 240, 42  # 10,080 observations
CASES = [
    (game, architecture)
    for game in (CELESTIAL, BUNNY_V1)
    for architecture in ("mlp", *forward_passes(find_game(game)))
    if architecture != "forecast"  # which reads no history, and has tests of its own
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(*words):
    ran = rainbow("export", *words)
    assert ran.code == 0, ran.err


@cache
def played(game):
    batch = make_batch(game, ROWS // 3 if game == BUNNY_V1 else ROWS, seed=0, **OPTIONS)
    steps = [batch.reset(), *(batch.step(batch.sample_actions()) for _ in range(STEPS - 1))]
    return [(s.observation.reshape(ROWS, -1), s.action_mask.reshape(ROWS, -1)) for s in steps]


def choices(policy, game):
    memory = np.zeros((ROWS, policy.memory_size), np.float32)
    return np.array([policy(*inputs, memory) for inputs in played(game)]), memory


def untrained(game, architecture, recurrent, staged):
    env = make_vec_env(game, 6, seed=0, others="random", **OPTIONS, memory=not staged)
    if staged:
        env = VecNormalize(VecFrameStack(env, 2) if architecture == "mlp" else env, clip_obs=2)
        env.obs_rms.update(np.hstack([played(game)[-1][0]] * (1 + (architecture == "mlp"))))
    settings = {"architecture": architecture, "recurrent": recurrent, "n_steps": 32, "seed": 0}
    model = RainbowPPO("MlpPolicy", env, policy_kwargs={"net_arch": [24, 16]}, **settings)
    for weights in model.policy.parameters():  # biases start at zero, which would hide a fault
        torch.nn.init.normal_(weights, std=weights.shape[-1] ** -0.5)
    return model


@pytest.mark.parametrize("staged", [False, True], ids=["bare", "staged"])
@pytest.mark.parametrize("recurrent", [False, True], ids=["forgetful", "recurrent"])
@pytest.mark.parametrize(("game", "architecture"), CASES)
def test_onnx_numpy_and_torch_choose_alike(game, architecture, recurrent, staged):
    model = untrained(game, architecture, recurrent, staged)
    export_policy(model, "mine.safetensors", game)
    export("mine.safetensors", "mine.onnx")
    onnx.checker.check_model("mine.onnx", full_check=True)
    wanted, memory = choices(as_policy(model), game)
    assert len(np.unique(wanted)) > 3
    for name in "mine.safetensors", "mine.onnx":
        actions, own_memory = choices(load_policy(name, game, **OPTIONS), game)
        assert np.count_nonzero(actions != wanted) <= 1  # another CPU may round a tie its own way
        np.testing.assert_allclose(own_memory, memory, atol=1e-4)


@pytest.mark.parametrize(
    ("game", "name"), [(CELESTIAL, "ppo"), (BUNNY, "ppo"), (BUNNY_V1, "expert")]
)
def test_a_built_in_plays_the_same_games_from_its_file(game, name):
    export(name, "own.onnx", "--game", game, "--players=2")
    ours, theirs = evaluate(game, [name, "own.onnx"], num_players=2, games=40)
    assert ours.scores.tolist() == theirs.scores.tolist()


def test_a_restless_policy_is_restless_in_its_file():
    export("expert", "expert.onnx", "--game", CELESTIAL)
    policies = [load_policy(name, CELESTIAL, **OPTIONS) for name in ("expert", "expert.onnx")]
    for policy in policies:
        policy.seed(0)
    (ours, waited), (theirs, also_waited) = (choices(policy, CELESTIAL) for policy in policies)
    assert np.count_nonzero(ours != theirs) <= 1
    assert waited.any()
    assert (waited == also_waited).all()


def test_another_runtime_takes_a_steps_arrays_as_they_are():
    export("ppo", "ppo.onnx", "--game", CELESTIAL, "--temperature=0")
    step = make_batch(CELESTIAL, 20, seed=0).reset()
    inputs = {"observation": step.observation, "action_mask": step.action_mask}
    (logits,) = ReferenceEvaluator("ppo.onnx").run(["logits"], inputs)
    assert (logits.argmax(axis=1) == load_policy("ppo.onnx", CELESTIAL)(*inputs.values())).all()
    assert (logits[step.action_mask == 0] == np.finfo(np.float32).min).all()


@pytest.mark.parametrize("stored", ["v1/run", "v2/run", "v2/wrapped.safetensors"])
def test_stored_policies_are_exported(stored):
    export(FIXTURES / stored, "mine.onnx")
    onnx.checker.check_model("mine.onnx", full_check=True)


def test_a_label_lets_a_plain_file_play_smaller_tables():
    export("ppo", "plain.onnx", "--game", CELESTIAL)
    model = onnx.load("plain.onnx")
    onnx.helper.set_model_props(model, {"author": "me"})
    onnx.save(model, "plain.onnx")
    assert "give --game" in refusal("export", "plain.onnx", "a.onnx")
    assert "and bunny_bop_v1" in refusal("export", "plain.onnx", "a.onnx", "--game", BUNNY_V1)
    export("plain.onnx", "labelled.onnx", "--game", CELESTIAL, "--option", "pad_to=4")
    (labelled,) = evaluate(CELESTIAL, "labelled.onnx", num_players=3, games=20)
    (padded,) = evaluate(CELESTIAL, "plain.onnx", num_players=3, games=20, pad_to=4)
    assert labelled.scores.tolist() == padded.scores.tolist()
    assert onnx.load("labelled.onnx").metadata_props[0].value == "me"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("ppo a.onnx", "for a built-in, give --game"),
        ("heuristic a.onnx --game bunny-bop-v1", "none to export"),
        ("champion a.onnx --game celestial-rainbows", "none to export"),
        ("run a.pt", "end its name with .onnx"),
        ("run run", "it is a folder"),
        ("run a.onnx --players 2", "has its own options"),
        ("expert a.onnx --game celestial-rainbows --option hand_size=3", "has its own options"),
        ("run a.onnx --game bunny-bop-v1", "and this is bunny_bop_v1"),
        ("run a.onnx --temperature -1", "--temperature must be a number"),
    ],
)
def test_mistakes_are_refused(words, message):
    shutil.copytree(FIXTURES / "v1/run", "run")
    assert message in refusal("export", *words.split())
    assert [path.name for path in Path().iterdir()] == ["run"]


def test_a_pass_that_is_traced_wrongly_is_not_written(monkeypatch):
    def shifting(body, seen):
        logits, features = shared(body, seen)
        return logits + float(isinstance(seen, np.ndarray)), features

    export_policy(untrained(BUNNY_V1, "shared", False, False), "mine.safetensors", BUNNY_V1)
    shared = FORWARDS["shared"]
    monkeypatch.setitem(FORWARDS, "shared", shifting)
    assert "differ from those in NumPy" in refusal("export", "mine.safetensors", "mine.onnx")
    assert not Path("mine.onnx").exists()
