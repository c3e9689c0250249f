"""A weights file that carries a user's network as an ONNX graph."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
import safetensors

from helpers.cli import rainbow
from helpers.envs import BUNNY_V1
from rainbow_agents import evaluate, load_policy
from rainbow_agents.networks.tensors import read_tensors, write_tensors
from rainbow_agents.networks.weights import Network
from rainbow_envs import InputError, make_batch

STORED = Path(__file__).with_name("graph-v3.safetensors")  # `carried()`. Never regenerate it
OPTIONS = {"num_players": 3, "pad_to": 3, "history": 1}
ENCODING = make_batch(BUNNY_V1, 1, **OPTIONS).encoding
SEEN, ACTIONS = ENCODING.observation.size, ENCODING.num_actions
WEIGHT = np.sin(np.arange(SEEN * ACTIONS, dtype=np.float32)).reshape(SEEN, ACTIONS)
PARTS = {
    "0.weight": WEIGHT.astype(np.float16),
    "graph": np.array(7),
    "inputs.0.x": np.array([-np.inf]),
}


def graph(last="Identity", rows="N"):
    """Its logits are the sum of its products so far."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 18, "mine": 1]>
        g (float[{rows},{SEEN}] observation, float[{rows},{ACTIONS}] memory)
        => (float[{rows},{ACTIONS}] logits, float[{rows},{ACTIONS}] next_memory)
        {{ now = MatMul(observation, w)  next_memory = Add(now, memory)
           logits = {last}(next_memory) }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHT, "w"))
    return model.SerializeToString()


def carried(**changes):
    network = Network([], "policy", BUNNY_V1, OPTIONS, ENCODING.observation.describe())
    return replace(network, architecture="onnx", parts=PARTS, **{"graph": graph()} | changes)


@pytest.mark.parametrize("rows", ["N", 3])
def test_it_plays_its_graph_and_keeps_its_parts_untouched(tmp_path, rows):
    carried(graph=graph(rows=rows)).save(tmp_path / "w")
    seen = make_batch(BUNNY_V1, 4, seed=0, **OPTIONS).reset().observation[:, 0]
    for network in map(Network.load, (tmp_path / "w", STORED)):
        memory = np.ones((4, ACTIONS), np.float32)
        np.testing.assert_allclose(network.logits(seen, memory), 1 + seen @ WEIGHT, atol=1e-3)
        np.testing.assert_allclose(memory, 1 + seen @ WEIGHT, atol=1e-3)
        assert network.parts.keys() == PARTS.keys()
        for name in "graph", "inputs.0.x":
            np.testing.assert_array_equal(network.parts[name], PARTS[name], strict=True)
        assert network.parts["0.weight"].dtype == np.float16


def test_only_such_a_file_has_the_new_version(tmp_path):
    for network, version in (carried(), 3), (load_policy("ppo", "bunny-bop").network, 2):
        network.save(tmp_path / "w")
        with safetensors.safe_open(tmp_path / "w", "numpy") as file:
            assert json.loads(file.metadata()["rainbow"])["version"] == version


def test_it_plays_alike_from_a_pickle_and_from_its_export(tmp_path):
    carried(temperature=3).save(path := tmp_path / "w")
    assert rainbow("export", path, tmp_path / "w.onnx").code == 0
    table = {"num_players": 2, "max_cycles": 20}
    copy = pickle.loads(pickle.dumps(load_policy(path, BUNNY_V1, **table)))
    policies = [path, tmp_path / "w.onnx", copy]
    found = evaluate(BUNNY_V1, policies, games=4, workers=1, keep_replays=True, **table)
    assert found[0].best.moves == found[1].best.moves == found[2].best.moves


def test_new_weights_take_effect_at_once():
    network, seen = carried(), np.ones((1, SEEN))
    before = network.logits(seen, np.zeros((1, ACTIONS), np.float32))
    network.take_up(carried(graph=graph("Neg")).tensors("copy/"), "copy/")
    assert np.array_equal(network.logits(seen, np.zeros((1, ACTIONS), np.float32)), -before)


@pytest.mark.parametrize(
    ("data", "message"),
    [(graph("mine.f"), "custom operator"), (b"text", "is not an ONNX file"), (b"", "is damaged")],
    ids=["operator", "text", "empty"],
)
def test_a_graph_gets_an_onnx_files_guards(tmp_path, data, message):
    tensors, header = read_tensors(STORED)
    write_tensors(tmp_path / "w", tensors | {"graph": np.frombuffer(data, np.uint8)}, header)
    with pytest.raises(InputError, match=message):
        load_policy(tmp_path / "w", BUNNY_V1, num_players=2)
