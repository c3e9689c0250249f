"""`bonuses=` and `shaping=`."""

import json
import tomllib
import warnings
from functools import partial

import numpy as np
import pytest
import torch

from helpers.cli import refusal
from helpers.training import trainer_for
from rainbow_envs import InputError
from rainbow_envs.support.key_values import key_values
from rainbow_training import load_model, resume, train
from rainbow_training.runs import schedules
from rainbow_training.runs.configuring import make_config

pytestmark = pytest.mark.usefixtures("blank_plots")

CELESTIAL, BUNNY = "celestial_rainbows_v0", "bunny_bop_v1"
PRESET = {"karma": (0.12, 0.8), "cleared_row": (0.8, 1.2)}


def played(game, path, progress=0, **paid):
    trainer = trainer_for(game, path, num_envs=8, n_steps=64, n_epochs=1, **paid)
    schedules.set_for(trainer.model, trainer.config, progress)
    return trainer.model.learn(1).rollout, trainer.model.episodes.means()


@pytest.mark.parametrize(
    ("flags", "bonuses"),
    [
        ([], PRESET),
        (["bonuses={last_resort=0.5}"], PRESET | {"last_resort": (0.5, None)}),
        (
            ['bonuses={"Last-Resort": [-1, 0.5], "karma": 0}'],
            {**PRESET, "karma": None, "last_resort": (-1, 0.5)},
        ),
        (
            ["bonuses.swap=0.1,0.3", "bonuses.karma=1"],
            PRESET | {"swap": (0.1, 0.3), "karma": (1, None)},
        ),
        (["bonuses={}"], {}),
        (
            ["karma_bonus=2", "cleared_row_bonus_until=0.5"],
            {"karma": (2, 0.8), "cleared_row": (0.8, 0.5)},
        ),
    ],
)
def test_a_layer_changes_the_bonuses_that_it_names(flags, bonuses):
    config = make_config(CELESTIAL, "quick", None, key_values(flags, "--set"))
    assert config.bonuses == {event: bonus for event, bonus in bonuses.items() if bonus}


@pytest.mark.parametrize(("game", "event"), [(CELESTIAL, "swap"), (BUNNY, "flip")])
def test_a_function_pays_as_a_bonus_does_and_scores_stay_true(tmp_path, game, event):
    def pay(steps):
        assert steps.action.shape == steps.done.shape == steps.reward.shape
        assert steps.observation.keys() == steps.next_observation.keys()
        extra = 2 * (1 - steps.progress / 0.4) * steps.events[event].numpy()
        steps.reward += 100
        steps.action[:] = steps.events[event][:] = 0
        return extra

    plain, logged = played(game, tmp_path, options={"max_cycles": 5})
    by_name, by_hand = (
        played(game, tmp_path, 0.1, options={"max_cycles": 5}, **paid)
        for paid in ({"bonuses": {event: {"amount": 2, "until": 0.4}}}, {"shaping": pay})
    )
    assert (by_name[0].rewards - plain.rewards).max() == pytest.approx(1.5)
    torch.testing.assert_close(by_name[0].rewards, by_hand[0].rewards)
    assert by_hand[1].pop("shaping") == pytest.approx(1.5 * logged[event])
    assert by_name[1] == by_hand[1] == logged


def likes_flips(steps):
    return 0.1 * steps.events["flip"]


def test_a_run_records_its_shaping_and_resumes_with_it(tmp_path, race):
    train(BUNNY, tmp_path, shaping=likes_flips, bonuses={"wait": [-0.1, 0.5]}, **race)
    saved = tomllib.loads((tmp_path / "config.toml").read_text("utf-8"))
    assert saved["shaping"] == f"{__name__}:likes_flips"
    assert saved["bonuses"] == {"wait": {"amount": -0.1, "until": 0.5}}
    assert "0.1 * steps" in json.loads((tmp_path / "run.json").read_bytes())["code"]["shaping"]
    assert resume(tmp_path, steps=1536).finished
    assert load_model(tmp_path).shaping.function is likes_flips
    with pytest.raises(InputError, match="keeps its own bonuses"):
        resume(tmp_path, bonuses={"wait": 1})


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda steps: steps.reward[0], r"in the shape \(16, 32\) of steps.reward, not \(32,\)"),
        (lambda steps: None, "not None"),
        (lambda steps: steps.reward * np.nan, "NaN"),
        (lambda steps: steps.events["flop"], r"flop; did you mean 'flip'.*test_shaping.py, line"),
    ],
)
def test_a_faulty_function_gets_one_line_and_loses_no_run(tmp_path, race, fault, message):
    def later(steps):
        return fault(steps) if steps.progress else steps.reward

    with pytest.raises(InputError, match=message):
        train(BUNNY, tmp_path / "run", shaping=fault, **race)
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match=message):
        train(BUNNY, tmp_path / "run", shaping=later, **race | {"evaluations": 1})
    with pytest.warns(UserWarning, match="would go on learning with no others and no shaping"):
        assert load_model(tmp_path / "run").num_timesteps == 512
    assert (tmp_path / "run" / "policy.safetensors").exists()


def test_a_run_says_when_its_code_has_changed(tmp_path, race):
    def pay(steps, amount):
        return amount * steps.events["flip"]

    train(BUNNY, tmp_path, shaping=partial(pay, amount=1), **race)
    with warnings.catch_warnings(action="error", category=UserWarning):
        resume(tmp_path, shaping=partial(pay, amount=1))
    with pytest.warns(UserWarning, match="the code of shaping has changed"):
        resume(tmp_path, shaping=partial(pay, amount=2))
    assert (
        make_config(BUNNY, "quick", tmp_path / "config.toml", {"shaping": "none"}).shaping is None
    )


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("bonuses={last_resrt=1}", "did you mean 'last_resort'"),
        ("bonuses={lost_race=1}", "for an event of celestial_rainbows_v0"),
        ("bonuses.swap=NaN", "the bonus for swap must be a number"),
        ("bonuses.swap=1,0", "until, in the bonus for swap"),
        ("bonuses.swap.until=1", "bonuses.EVENT=AMOUNT,UNTIL"),
        ("bonuses=3", "must be a table"),
        ("shaping=mine", "module:name"),
        ("shaping=math:pi", "neither"),
    ],
)
def test_mistakes_get_one_line_and_leave_no_folder(tmp_path, monkeypatch, setting, message):
    monkeypatch.chdir(tmp_path)
    assert message in refusal("train", CELESTIAL, "--set", setting)
    assert not list(tmp_path.iterdir())
