"""A policy trained with or without `foresight` sits at any table."""

import json

import numpy as np
import onnx
import pytest
from sb3_contrib import MaskablePPO

from helpers.cli import rainbow
from helpers.envs import BUNNY, BUNNY_V1
from rainbow_agents import evaluate, load_policy
from rainbow_envs import InputError, make_batch
from rainbow_training import export_policy, make_vec_env, train

TABLES = [{}, {"foresight": 2, "history": 4}, {"foresight": 9, "pad_to": 6}]


def exported(path, **options):
    env = make_vec_env(BUNNY_V1, 2, **options)
    export_policy(MaskablePPO("MlpPolicy", env, seed=0), path, BUNNY_V1)
    return path


def moves(game_id, policy, **options):
    settings = {"games": 2, "workers": 1, "keep_replays": True, "max_cycles": 40}
    return evaluate(game_id, policy, against="greedy", **settings, **options)[0].best.moves


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("trained", [{}, {"foresight": 4}, {"foresight": 4, "history": 2}])
def test_a_network_plays_alike_at_every_table(trained, tmp_path):
    path = exported(tmp_path / "policy.safetensors", **trained)
    expected = moves(BUNNY_V1, path, **trained)
    assert all(moves(BUNNY_V1, path, **table) == expected for table in TABLES)


@pytest.mark.parametrize(
    ("game_id", "name"),
    [(BUNNY_V1, "heuristic"), (BUNNY_V1, "champion@0.1"), (BUNNY, "champion@0.1")],
)
def test_a_built_in_agent_plays_alike_at_every_table(game_id, name):
    assert moves(game_id, name, foresight=9, history=1) == moves(game_id, name)


def test_a_call_without_the_foresight_says_so(tmp_path):
    path = exported(tmp_path / "policy.safetensors", foresight=4)
    with pytest.raises(InputError, match="give the option foresight=4"):
        load_policy(path, BUNNY_V1)(*(rows[0] for rows in make_batch(BUNNY_V1, 1).reset()[:2]))


@pytest.mark.parametrize("trained", [{}, {"foresight": 4}])
def test_a_label_names_it_only_when_set(trained, tmp_path):
    path, out = exported(tmp_path / "policy.safetensors", **trained), tmp_path / "policy.onnx"
    rainbow("export", path, out)
    [label] = (entry.value for entry in onnx.load(out).metadata_props if entry.key == "rainbow")
    assert json.loads(label)["options"].get("foresight") == trained.get("foresight")
    assert moves(BUNNY_V1, out, foresight=1) == moves(BUNNY_V1, path)


def test_a_run_may_add_foresight_to_its_start(tmp_path):
    settings = {"steps": 64, "num_envs": 8, "n_steps": 8, "batch_size": 64, "learning_rate": 1e-9}
    settings |= {"evaluations": 1, "evaluation_games": 4, "others": ["greedy"]}
    train(BUNNY_V1, tmp_path / "wider", start="expert", options={"foresight": 3}, **settings)
    train(BUNNY_V1, tmp_path / "again", start=str(tmp_path / "wider"), **settings)
    batch = make_batch(BUNNY_V1, 16, seed=0, foresight=3)
    batch.reset()
    for _ in range(50):
        step = batch.step(batch.sample_actions())
    rows = step.observation[:, 0], step.action_mask[:, 0]
    expert = load_policy("expert", BUNNY_V1, foresight=3)(*rows)
    np.testing.assert_equal(load_policy(tmp_path / "again", BUNNY_V1, foresight=3)(*rows), expert)
