import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from helpers.paths import FIXTURES
from rainbow_agents import load_policy
from rainbow_agents.networks.tensors import read_tensors, write_tensors
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_envs import InputError, make_batch

PPO = SHIPPED / "bunny_bop_v0-ppo-2p.safetensors"
RELEASED = FIXTURES / "v1/run/policy.safetensors"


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
        ({}, {"version": 4}, "upgrade rainbow-envs"),
        ({}, {"activation": "sine"}, "activation"),
        ({}, {"layout": []}, "do not fit the observations"),
        ({}, {"options": 7}, "with 4 players"),
        ({}, {"kind": "value"}, "no agent of this game reads"),
        ({}, {"kind": "other"}, "kind"),
        ({}, {"notes": 7}, "notes are not a table"),
        ({}, {"inputs": [{"kind": "stack", "frames": 2, "width": 5}]}, "inputs.0 does not fit"),
        ({}, {"inputs": [{"kind": "normalize", "epsilon": 0, "clip": 1}]}, "inputs.0 does not fit"),
        ({"1.weight": np.zeros((3, 3), np.float32)}, {}, "shapes of layer 1"),
        ({"2.bias": np.full(6, np.nan, np.float32)}, {}, "not finite"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, tensors, header, message):
    good_tensors, good_header = read_tensors(PPO)
    write_tensors(tmp_path / "w", good_tensors | tensors, good_header | header)
    with pytest.raises(InputError, match=message):
        load_policy(tmp_path / "w", "bunny-bop", num_players=2)


def test_a_changed_or_lost_byte_anywhere_is_noticed(tmp_path):
    Network.load(RELEASED).save(tmp_path / "w")
    good = (tmp_path / "w").read_bytes()
    for place in range(0, len(good), 3):
        for data in good[:place], good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]:
            (tmp_path / "w").write_bytes(data)
            with pytest.raises(InputError, match=r"damaged|not valid JSON|version"):
                Network.load(tmp_path / "w")


@pytest.mark.parametrize("file", sorted(SHIPPED.iterdir()), ids=lambda file: file.stem)
def test_one_bit_changed_in_shipped_weights_is_noticed(tmp_path, file):
    data = bytearray(file.read_bytes())
    data[-8] ^= 1
    (tmp_path / "copy").write_bytes(data)
    with pytest.raises(InputError, match=f"differs from the shipped {file.name}|checksum"):
        Network.load(tmp_path / "copy")


def test_zeroing_half_of_a_file_with_no_checksum_is_noticed(tmp_path):
    good = RELEASED.read_bytes()
    (tmp_path / "w").write_bytes(good[: len(good) // 2].ljust(len(good), b"\0"))
    with pytest.raises(InputError, match="damaged"):
        Network.load(tmp_path / "w")


def test_holes_in_files_with_no_checksum_are_told_from_unseen_inputs_and_pruning(tmp_path):
    def loaded(notes, kind="policy"):
        tensors, header = read_tensors(PPO)
        tensors["0.weight"].ravel()[50:1074] = 0
        header = json.dumps(header | {"version": 1, "notes": notes, "kind": kind})
        safetensors.numpy.save_file(tensors, tmp_path / "w", {"rainbow": header})
        return Network.load(tmp_path / "w")

    with pytest.raises(InputError, match="filled with zeros"):
        loaded({"commands": []})
    with pytest.warns(UserWarning, match="unless pruned"):
        loaded({})
    assert not loaded({"commands": []}, "value").layers[0][0][1:8].any()


def test_weights_that_would_not_load_replace_nothing(tmp_path):
    network = Network.load(RELEASED)
    network.save(tmp_path / "w")
    network.layers[0][0][0, 0] = np.nan
    with pytest.raises(InputError, match="not finite"):
        network.save(tmp_path / "w")
    assert np.isfinite(Network.load(tmp_path / "w").layers[0][0]).all()


def test_a_forgotten_option_is_named(tmp_path):
    with pytest.warns(UserWarning, match="trained with cards_per_color=1, not 3"):
        load_policy(RELEASED, "bunny-bop", num_players=2)
    with pytest.warns(UserWarning, match="trained with memory=True, not False"):
        load_policy("ppo", "bunny-bop", memory=False)
    with warnings.catch_warnings(action="error"):
        load_policy(RELEASED, "bunny-bop", num_players=2, cards_per_color=1, max_cycles=9)
        load_policy("ppo", "bunny-bop", wild_cards=True)


@pytest.mark.parametrize("game", ["bunny_bop_v0", "celestial_rainbows_v0"])
def test_a_policy_trained_without_memory_is_shown_none(tmp_path, game):
    network = Network.load(SHIPPED / f"{game}-ppo-4p.safetensors")
    options = network.options | {"memory": False}
    replace(network, options=options, temperature=0).save(tmp_path / "w")
    blind, shipped = load_policy(tmp_path / "w", game), load_policy("ppo", game)
    full, blank = (make_batch(game, 32, seed=0, memory=memory) for memory in (True, False))
    full.reset(), blank.reset()
    for _ in range(30):
        actions = full.sample_actions()
        (seen, masks), (less, _) = (
            [array.reshape(-1, array.shape[-1]) for array in batch.step(actions)[:2]]
            for batch in (full, blank)
        )
        best = np.where(masks, shipped.network(less), -np.inf).argmax(axis=1)
        assert np.array_equal(blind(seen, masks), best)
