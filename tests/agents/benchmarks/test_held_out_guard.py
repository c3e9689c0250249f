"""Nothing learns from a held-out player by mistake."""

import shutil
import sys

import pytest
import torch

from helpers.envs import BUNNY_V1, CELESTIAL
from rainbow_agents import collect, evaluate, load_policy
from rainbow_agents.benchmarks.held_out_guard import refuse_held_out
from rainbow_agents.celestial_rainbows import v0
from rainbow_agents.loading import pool_entries
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_agents.onnx.exporting import model_of
from rainbow_agents.onnx.files import write_model
from rainbow_agents.policies.held_out import TRAINING_POOLS
from rainbow_agents.policies.label import Label
from rainbow_envs import InputError, PolicyError
from rainbow_envs.core.catalog import find_game


@pytest.mark.parametrize(("held_out", "training"), TRAINING_POOLS.items())
@pytest.mark.parametrize("game", [CELESTIAL, BUNNY_V1])
def test_training_refuses_every_held_out_player_and_none_of_the_others(game, held_out, training):
    spec = find_game(game)
    for name in pool_entries(spec, held_out):
        with pytest.raises(InputError, match=f"{name} is held out.*the players of {training}$"):
            refuse_held_out(load_policy(name, game), name)
    for name in ("random", "greedy", "expert", "champion", *pool_entries(spec, training)):
        refuse_held_out(load_policy(name, game), name)


def test_a_copy_of_held_out_weights_is_refused(tmp_path, monkeypatch):
    file = f"{CELESTIAL}-ppo-4p.safetensors"
    copy = shutil.copy(SHIPPED / file, tmp_path / "mine.safetensors")
    refuse_held_out(load_policy(copy, CELESTIAL), "mine")
    monkeypatch.setitem(v0.HELD_OUT, "trained", file)
    for name in (copy, "held-out/trained"):
        with pytest.raises(InputError, match="mine holds held-out/trained, which is held out"):
            refuse_held_out(load_policy(name, CELESTIAL, pad_to=6), "mine")


def test_held_out_weights_are_known_in_onnx_and_in_torch(tmp_path):
    network = Network.load(SHIPPED / f"{BUNNY_V1}-held-out-novice.safetensors")
    write_model(path := tmp_path / "mine.onnx", model_of(network), Label.of(network))
    largest = max(network.tensors().values(), key=lambda array: array.size)
    module = torch.nn.Linear(*largest.shape)
    module.weight.data = torch.tensor(largest.T)
    for policy in load_policy(path, BUNNY_V1), lambda seen, masks: module(seen):
        with pytest.raises(InputError, match="mine holds held-out/novice"):
            refuse_held_out(policy, "mine")


def test_a_mixture_does_not_hide_one():
    with pytest.raises(InputError, match="mine holds held-out/miser"):
        refuse_held_out(load_policy({"greedy": 9, "held-out/miser": 1}, BUNNY_V1), "mine")


DISGUISES = """
import threading
from rainbow_agents import load_policy
from rainbow_agents.celestial_rainbows.held_out import Passer

renamed = load_policy("held-out/passer", "celestial-rainbows")
def wrapped(observations, masks): return renamed(observations, masks)
def late(*rows): return load_policy("held-out/passer", "celestial-rainbows")(*rows)
def compiled(observations, masks): return [Passer.choose(observations[0], masks[0], 4)]
def innocent(observations, masks): return masks.argmax(axis=1)

class Locked:
    def __init__(self):
        self.lock = threading.Lock()
        self.policy = load_policy("held-out/passer", "celestial-rainbows")
    def __call__(self, *rows): return self.policy(*rows)

class Noted:
    def __init__(self): self.test_with = "held-out/passer"
    def __call__(self, *rows): return innocent(*rows)
"""


@pytest.fixture
def disguises(tmp_path, monkeypatch):
    (tmp_path / "disguises.py").write_text(DISGUISES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    del sys.modules["disguises"]


def test_a_module_does_not_hide_a_held_out_player(disguises):
    for name in ("renamed", "wrapped", "compiled", "Locked"):
        with pytest.raises(InputError, match="holds held-out/passer"):
            refuse_held_out(load_policy(f"disguises:{name}", CELESTIAL), name)
    for name in ("innocent", "Noted"):
        refuse_held_out(load_policy(f"disguises:{name}", CELESTIAL), name)


def test_one_that_is_loaded_in_play_is_refused_then(disguises, tmp_path):
    small = {"games": 1, "max_cycles": 1}
    evaluate(CELESTIAL, "disguises:late", workers=1, **small)
    with pytest.raises(PolicyError, match="disguises:late holds held-out/passer"):
        collect(CELESTIAL, "disguises:late", out="late.npz", **small)
    assert not (tmp_path / "late.npz").exists()
    evaluate(CELESTIAL, "disguises:wrapped", workers=1, **small)
