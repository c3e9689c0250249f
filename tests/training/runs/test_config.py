import random

import pytest
import tomli_w

from helpers.cli import refusal
from rainbow_envs import InputError
from rainbow_envs.core.catalog import GAME_IDS
from rainbow_training.runs.config import Config
from rainbow_training.runs.configuring import PRESETS, make_config

CLEAN = 'steps = 5000\nlearning_rate = 0.01\n\n[options]\nnum_players = 3\nreward = "rainbows"\n'


def config_from(tmp_path, data, **flags):
    path = tmp_path / "ma config é.toml"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return make_config("celestial-rainbows", "quick", path, flags)


@pytest.mark.parametrize("game", GAME_IDS)
@pytest.mark.parametrize("preset", PRESETS)
def test_presets_survive_being_saved(game, preset, tmp_path):
    config = make_config(game, preset, None, {})
    (tmp_path / "c").write_bytes(tomli_w.dumps(config.to_dict()).encode())
    assert make_config(game, "quick", tmp_path / "c", {}) == config


def test_flags_override_the_file_which_overrides_the_preset(tmp_path):
    config = config_from(tmp_path, CLEAN, options={"hand_size": 3}, learning_rate=0.5)
    assert (config.minutes, config.steps, config.learning_rate) == (None, 5000, 0.5)
    assert (config.options.num_players, config.options.hand_size) == (3, 3)
    assert config_from(tmp_path, CLEAN, minutes=1).steps is None


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        ("# réglages\n\n" + CLEAN).encode("cp1252"),
        CLEAN.upper().replace("_", "-").replace('"RAINBOWS"', '" Rainbows "').encode(),
    ],
)
def test_a_config_is_read_as_people_save_it(tmp_path, data):
    assert config_from(tmp_path, data) == config_from(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rat = 1", "did you mean 'learning_rate'"),
        ("[options]\nhandsize = 3", "did you mean 'hand_size'"),
        ("num_players = 3", r"put it under \[options\]"),
        ("gamma = 2", "gamma must be a number from 0 to 1"),
        ("gamma = nan", "gamma must be"),
        ("hidden = []", "hidden must have 1 to 64"),
        ("steps = 1\nminutes = 1", "not both"),
        ('game = "bunny-bop"', "for bunny_bop_v0, and this is celestial_rainbows_v0"),
        ("version = 2", "upgrade rainbow-envs"),
        ("num_envs = 1000000", "rollout of over"),
        ("steps = ", "not valid TOML"),
        ("steps = " + "[" * 100_000, "not valid TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_config_is_refused_with_the_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        config_from(tmp_path, text)


def test_any_value_under_any_key_is_accepted_or_refused_cleanly():
    rng, good = random.Random(0), make_config("bunny-bop", "quick", None, {}).to_dict()
    values = [None, True, -1, 0, 3, 0.5, float("inf"), 10**400, "", "x", [], [[]], [1], {}, {1: 2}]
    refused = 0
    for _ in range(1000):
        try:
            Config.from_layers("bunny-bop", good | {rng.choice(list(good)): rng.choice(values)})
        except InputError:
            refused += 1
    assert 500 < refused < 1000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a game"),
        (["bunny-bop", "--set", "gama=0.9"], "did you mean 'gamma'"),
        (["bunny-bop", "--minutes", 1, "--steps", 5], "not both"),
        (["bunny-bop", "--preset", "lung"], "did you mean 'long'"),
        (["bunny-bop", "--device", "abacus"], "device 'abacus' cannot be used"),
        (["bunny-bop", "--set", "others=gready"], "did you mean 'greedy'"),
        (["bunny-bop", "--config", "absent.toml"], "cannot read absent.toml"),
        (["bunny-bop", "--device", "meta"], "device 'meta' cannot be used"),
        (["celestial-rainbows", "--set", "n_steps=8192"], "lower num_envs or n_steps, or raise"),
        (["bunny-bop", "--set", "hidden=4096,4096,4096", "--set", "snapshots=60"], "or snapshots"),
        (["bunny-bop", "--set", "hidden=4096,4096", "--set", "batch_size=32768"], "batch_size"),
        (["bunny-bop", "--set", "hidden=" + "4096," * 10], "a policy of over 512 MB"),
        (["bunny-bop", "--seed", 2**64 - 1, "--seeds", 2], "the last seed must be"),
        (["--resume", "absent"], "not a run folder"),
    ],
)
def test_mistakes_get_one_line_and_leave_no_folder(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in refusal("train", *arguments)
    assert list(tmp_path.iterdir()) == []
