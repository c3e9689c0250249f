"""Names that stand for several policies, and what a loaded policy has to say."""

import shutil
from pathlib import Path

import gymnasium
import pytest

from helpers.envs import BUNNY_V1, CELESTIAL
from helpers.paths import FIXTURES
from rainbow_agents import load_policy
from rainbow_agents.loading import names_in
from rainbow_agents.networks.tensors import read_tensors, write_tensors
from rainbow_agents.policies.label import caveats_of
from rainbow_envs import InputError, make_batch

OPTIONS = {"num_players": 2, "cards_per_color": 1}
RUNS = [str(Path("runs", f"seed-{seed}")) for seed in (1, 2, 10)]


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for run in (*RUNS, "runs/.draft"):
        shutil.copytree(FIXTURES / "0.2.0/runs/mlp", run)
    Path("runs/curves.png").touch()


@pytest.mark.parametrize("name", ["runs", Path("runs"), "runs/*", "r?ns", "runs/seed-[12]*"])
def test_a_folder_or_a_pattern_gives_its_runs_in_natural_order(name):
    assert names_in(name) == RUNS
    assert list(load_policy(name, BUNNY_V1, **OPTIONS).members) == RUNS


def test_a_run_is_found_once_and_its_checkpoint_never():
    assert names_in("runs/**") == RUNS
    assert names_in("runs/*/*") == [str(Path(run, "policy.safetensors")) for run in RUNS]


def test_a_folder_is_its_runs_or_else_its_networks():
    Path("runs/final.onnx").touch()
    assert names_in("runs") == RUNS
    for run in RUNS:
        shutil.rmtree(run)
    assert names_in("runs") == [str(Path("runs/final.onnx"))]


def test_anything_else_is_itself():
    shutil.copytree("runs", "greedy")
    Path("runs").rename("a[1]")
    for name in "greedy", "mine:policy", "{a/*=1}", "a[1]/seed-1", "absent", "training-pool":
        assert names_in(name) == [name]
    assert len(names_in("a[1]")) == len(names_in("a[1]/seed-*")) == len(names_in("./greedy")) == 3
    assert names_in("Training_Pool", BUNNY_V1)[:2] == [
        "training-pool/racer",
        "training-pool/waiter",
    ]


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("runs/seed-3", "module:name; no such file or folder exists$"),
        ("mine.ONNX", "module:name; no such file or folder exists$"),
        ("greedy=3,random=1", "module:name; weights need braces"),
        ("sweep/gamma=1", "no such file or folder exists; weights need braces"),
        ("greedy,random", "with no comma"),
    ],
)
def test_an_unknown_name_gets_the_fix_for_what_it_looks_like(name, fix):
    with pytest.raises(InputError, match=fix):
        load_policy(name, BUNNY_V1)


def test_nothing_is_left_out_in_silence():
    with pytest.raises(InputError, match=r"runs/\*\.onnx matches no run"):
        load_policy("runs/*.onnx", BUNNY_V1)
    Path(RUNS[1], "policy.safetensors").unlink()
    with pytest.raises(InputError, match=r"seed-2 has no policy\.safetensors yet"):
        load_policy("runs", BUNNY_V1, **OPTIONS)


def test_a_pattern_shares_its_weight_and_fills_the_other_seats():
    loaded = load_policy("{greedy=1,runs/*=3}", BUNNY_V1, **OPTIONS)
    assert loaded.weights == pytest.approx(dict.fromkeys(["greedy", *RUNS], 0.25))
    for others, count in ("runs", 3), (["runs/*", "random"], 4), ({"runs": 1, "random": 1}, 4):
        env = gymnasium.make("rainbow/BunnyBop-v1", opponents=others, **OPTIONS)
        env.reset(seed=0)
        assert len(env.unwrapped._seats.seats.tables.seated) == count


def test_caveats_are_data_for_each_table():
    own, other = (make_batch(BUNNY_V1, 1, **OPTIONS, wild_cards=on).options for on in (False, True))
    tensors, header = read_tensors(checkpoint := Path(RUNS[0], "checkpoint.safetensors"))
    header["config"]["steps"] = 8192
    write_tensors(checkpoint, tensors, header)
    stopped, whole = (load_policy(run, BUNNY_V1, **OPTIONS, pad_to=4) for run in RUNS[:2])
    assert caveats_of(whole, own) == ()
    assert caveats_of(whole, other) == ("was trained with wild_cards=False, not True",)
    assert caveats_of(stopped, own) == ("is from an unfinished run (128 of 8,192 steps)",)
    (caveat,) = caveats_of(load_policy({"runs": 1}, BUNNY_V1, **OPTIONS), own)
    assert caveat.startswith(f"holds {RUNS[0]}, which is from an unfinished run")
    assert caveats_of(load_policy("expert", BUNNY_V1, **OPTIONS), other) == ()
    checkpoint.write_bytes(b"damaged")
    assert caveats_of(load_policy(RUNS[0], BUNNY_V1, **OPTIONS), own) == ()


@pytest.mark.parametrize("name", ["champion@0", "expert@0.01"])
def test_a_search_takes_plain_pairs(name):
    batch = make_batch(CELESTIAL, 1, seed=0)
    masks = batch.reset().action_mask
    (action,) = load_policy(name, CELESTIAL)([(batch.game(0), batch.game(0).player)], masks)
    assert masks[0, action]
