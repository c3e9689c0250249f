"""What release 0.2.0 wrote still plays, resumes and learns. Never regenerate these fixtures."""

import json
import pickle
import shutil
from pathlib import Path

import minari
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from helpers.cli import rainbow
from helpers.figures import changes
from helpers.moves import differing, moves_of
from rainbow_agents import collect, load_policy
from rainbow_training import (
    RainbowPPO,
    as_policy,
    export_policy,
    load_model,
    make_vec_env,
    plot_curves,
    resume,
)

STORED = Path(__file__).with_name("fixtures") / "0.2.0"
#: By file, the table that it is for, and the moves that it made there.
PLAYED = json.loads((STORED / "moves.json").read_bytes())
pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # as of damage, or a lost class


def each_in(*folders):
    return pytest.mark.parametrize("name", [name for name in PLAYED if name.startswith(folders)])


def loaded(path, name):
    return load_policy(path, PLAYED[name]["game"], **PLAYED[name]["options"])


def assert_plays_as_stored(policy, name):
    game, options = PLAYED[name]["game"], PLAYED[name]["options"]
    stored = [*map(int, PLAYED[name]["moves"].split())]
    moves = moves_of(policy, game, games=4, limit=100, stored=stored, **options)
    assert differing(moves, stored) <= 1  # another processor may round otherwise


def env_for(name):
    return make_vec_env(PLAYED[name]["game"], 4, **PLAYED[name]["options"])


def weights_of(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach().clone()


@each_in("runs", "weights", "onnx")
def test_a_file_plays_its_moves(name):
    assert_plays_as_stored(loaded(STORED / name, name), name)


@each_in("pickles")
def test_a_pickled_policy_plays_its_moves(name):
    assert_plays_as_stored(pickle.loads((STORED / name).read_bytes()), name)


@each_in("runs")
def test_a_run_resumes(tmp_path, name):
    run = shutil.copytree(STORED / name, tmp_path / "run")
    before = load_model(run)
    assert before.num_timesteps == 128
    assert resume(run, steps=256).steps == 256
    assert not torch.equal(weights_of(load_model(run)), weights_of(before))


def test_the_runs_are_plotted(tmp_path):
    plot_curves([STORED / "runs" / "mlp", STORED / "runs" / "shared"], tmp_path / "curves.png")
    assert (tmp_path / "curves.png").exists()


@each_in("sb3")
def test_a_model_plays_its_moves_and_goes_on_learning(tmp_path, name):
    kind = MaskablePPO if "maskable" in name else RainbowPPO
    model = kind.load(STORED / name, env_for(name), device="cpu")
    assert_plays_as_stored(as_policy(model), name)
    path = tmp_path / "exported.safetensors"
    export_policy(model, path, PLAYED[name]["game"], **PLAYED[name]["options"])
    assert_plays_as_stored(loaded(path, name), name)

    steps, before = model.num_timesteps, weights_of(model)
    model.learn(64, reset_num_timesteps=False).save(tmp_path / "again.zip")
    again = kind.load(tmp_path / "again.zip", device="cpu")
    assert again.num_timesteps >= steps + 64
    assert weights_of(again).isfinite().all()
    assert not torch.equal(weights_of(again), before)


def test_a_model_keeps_its_optimizer_and_bonuses():
    model = RainbowPPO.load(STORED / "sb3" / "muon-bonuses-from-run.zip", device="cpu")
    assert model.shaping.bonuses == {"karma": 0.1, "cleared_row": 0.5}
    assert (model.shaping.idle_cost, model.shaping.truncation_cost) == (0.001, 0.1)
    assert (model.temperature, model.restless) == (0.2, True)
    assert any("momentum" in state for state in model.policy.optimizer.state.values())


def collect_again(**where):
    options = PLAYED["runs/shared"]["options"]
    collect("bunny_bop_v1", ["heuristic", "greedy"], games=2, **where, **options)


def test_the_same_arrays_are_collected(tmp_path):
    collect_again(out=tmp_path / "new.npz")
    with np.load(STORED / "dataset.npz") as stored, np.load(tmp_path / "new.npz") as new:
        for name in set(stored) - {"metadata"}:
            np.testing.assert_array_equal(new[name], stored[name], name, strict=True)
        before, now = (json.loads(file["metadata"].item()) for file in (stored, new))
    assert set(before) <= set(now)
    kept = {key: before[key] for key in ("format", "game", "options", "policies")}
    assert not list(changes(kept, now))


@pytest.mark.filterwarnings("default::UserWarning")  # Minari's own
def test_a_minari_dataset_opens_and_is_collected_again(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "minari", tmp_path / "minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder))
    collect_again(minari="rainbow/new-v0")
    stored, new = (minari.load_dataset(f"rainbow/{name}-v0") for name in ("stored", "new"))
    assert stored.total_episodes == 4
    for before, now in zip(stored, new, strict=True):
        for field in ("observations", "actions", "rewards", "terminations", "truncations"):
            np.testing.assert_equal(getattr(now, field), getattr(before, field))


def test_the_runs_compare_as_they_did(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "runs", tmp_path / "runs").parent)
    ran = rainbow(
        *("compare", "bunny_bop_v1", "learned=runs/mlp", "learned=runs/shared", "script=heuristic"),
        *("--players", 2, "--option", "cards_per_color=1", "--option", "max_cycles=30"),
        *("--games", 8, "--workers", 1, "--json"),
    )
    stored = json.loads((STORED / "comparison.json").read_bytes())
    assert not list(changes(stored, json.loads(ran.out.replace("\\\\", "/"))))
