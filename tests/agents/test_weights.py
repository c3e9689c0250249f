import numpy as np
import pytest

from rainbow_agents import load_policy
from rainbow_agents.networks.weights import SHIPPED, read_tensors, write_tensors
from rainbow_envs import InputError, make_batch

PPO = SHIPPED / "bunny_bop_v0-ppo-2p.safetensors"


def test_another_game_or_table_is_refused_with_both_named():
    with pytest.raises(InputError, match=r"bunny_bop_v0 with 2 players.*bunny_bop_v0 with 3"):
        load_policy(PPO, "bunny-bop", num_players=3)
    with pytest.raises(InputError, match=r"bunny_bop_v0 with 2.*celestial_rainbows_v0 with 2"):
        load_policy(PPO, "celestial-rainbows", num_players=2)


def test_an_sb3_zip_is_never_opened(tmp_path):
    (tmp_path / "model.zip").write_bytes(b"PK")
    with pytest.raises(InputError, match="can run code"):
        load_policy(tmp_path / "model.zip", "bunny-bop")


@pytest.mark.parametrize(
    ("tensors", "header", "message"),
    [
        ({}, {"version": 2}, "upgrade rainbow-envs"),
        ({}, {"activation": "sine"}, "activation"),
        ({}, {"layout": []}, "do not fit the observations"),
        ({}, {"options": 7}, "None players"),
        ({}, {"kind": "value"}, "no agent of this game reads"),
        ({}, {"kind": "other"}, "kind"),
        ({"1.weight": np.zeros((3, 3), np.float32)}, {}, "shapes of layer 1"),
        ({"2.bias": np.full(6, np.nan, np.float32)}, {}, "not finite"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, tensors, header, message):
    good_tensors, good_header = read_tensors(PPO)
    write_tensors(tmp_path / "w", good_tensors | tensors, good_header | header)
    with pytest.raises(InputError, match=message):
        load_policy(tmp_path / "w", "bunny-bop", num_players=2)


def test_damaged_files_are_refused_or_still_play_legally(tmp_path):
    rng, good, refused = np.random.default_rng(0), PPO.read_bytes(), 0
    batch = make_batch("bunny-bop", 1, seed=0, num_players=2)
    step = batch.reset()
    for trial in range(200):
        data = bytearray(good[: rng.integers(len(good))] if trial % 10 == 0 else good)
        data[rng.integers(min(len(data), 2000))] = rng.integers(32, 127)
        (tmp_path / "w").write_bytes(data)
        try:
            policy = load_policy(tmp_path / "w", "bunny-bop", num_players=2)
        except InputError:
            refused += 1
        else:
            actions = policy(step.observation[0], step.action_mask[0])
            assert step.action_mask[0, [0, 1], actions].all()
    assert refused > 50
