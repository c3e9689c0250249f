"""`keep_checkpoints`, and pools, patterns and mixtures in the other seats of a run."""

import shutil
import tomllib

import numpy as np
import pytest
from stable_baselines3.common.callbacks import BaseCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers.cli import rainbow, refusal
from helpers.training import trainer_for
from rainbow_agents import evaluate, load_policy, mixture
from rainbow_envs import InputError
from rainbow_envs.support.key_values import value_of
from rainbow_training import resume, train
from rainbow_training.runs.configuring import make_config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.participants import Participants

pytestmark = pytest.mark.usefixtures("blank_plots")

BUNNY = "bunny_bop_v0"


class Crash(BaseCallback):
    def __init__(self, at):
        super().__init__()
        self.at = at

    def _on_step(self):
        if self.num_timesteps > self.at:
            raise KeyboardInterrupt  # which saves nothing
        return True


def kept_in(path):
    return [*RunFolder(path).kept_policies()]


def test_checkpoints_are_evenly_spread_policies_through_a_crash_and_an_overwrite(tmp_path, race):
    settings = race | {"steps": 3072, "keep_checkpoints": 3}
    with pytest.raises(KeyboardInterrupt):
        train(BUNNY, tmp_path, callback=Crash(2600), **settings)
    resume(tmp_path)
    assert kept_in(tmp_path) == [1024, 2048, 3072]
    results = evaluate(BUNNY, str(tmp_path / "checkpoints"), games=2, **race["options"])
    assert len(results) == len([*(tmp_path / "checkpoints").iterdir()]) == 3
    (mine := tmp_path / "checkpoints" / "mine.zip").touch()
    train(BUNNY, tmp_path, overwrite=True, **race | {"steps": 512, "keep_checkpoints": 1})
    assert (kept_in(tmp_path), mine.exists()) == ([512], True)
    with pytest.raises(InputError, match="the run has only 2"):
        train(BUNNY, tmp_path / "few", **race | {"keep_checkpoints": 3})


def test_tensorboard_forgets_what_a_crash_undid(tmp_path, race, monkeypatch):
    monkeypatch.setattr("rainbow_training.runs.trainer._LOG_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(BUNNY, tmp_path, callback=Crash(1600), **race | {"steps": 2048, "evaluations": 1})
    resume(tmp_path)
    logged = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("train/loss")
    assert [event.step for event in logged] == [512, 1024, 1536, 2048]


@pytest.fixture
def runs(race_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        shutil.copytree(race_run.path, tmp_path / "runs" / name)


@pytest.mark.parametrize(
    ("others", "members"),
    [
        ("runs", [("runs/a", 1), ("runs/b", 1)]),
        (["greedy", "runs/*"], [("greedy", 1), ("runs/a", 1), ("runs/b", 1)]),
        (
            {"greedy": 3, "runs/*": 1, "random": 0},
            [("greedy", 3), ("runs/a", 0.5), ("runs/b", 0.5)],
        ),
        (mixture({"greedy": 3, "runs/a": 1}), [("greedy", 3), ("runs/a", 1)]),
        (
            [{"greedy": 3, "runs/a": 1}, "random"],
            [("greedy", 0.75), ("runs/a", 0.25), ("random", 1)],
        ),
        ("{greedy=3, runs/a=1}", [("greedy", 3), ("runs/a", 1)]),
        (value_of("{greedy=3,runs/a=1}"), [("greedy", 3), ("runs/a", 1)]),
    ],
)
def test_a_run_records_its_members_and_their_weights(runs, others, members):
    config = make_config(BUNNY, "quick", None, {"others": others})
    assert [(name.replace("\\", "/"), weight) for name, weight in config.others] == members


def test_seats_are_drawn_by_weight_and_a_snapshot_weighs_one(tmp_path):
    pool = {"others": {"greedy": 2.5, load_policy("random", BUNNY): 0.5}, "snapshots": 1}
    env = trainer_for(BUNNY, tmp_path, num_envs=2000, **pool).env
    env.reset()
    seating = env.seats.tables.seating
    assert np.bincount(seating[seating >= 0]) / 6000 == pytest.approx(
        [2.5 / 4, 0.5 / 4, 1 / 4], abs=0.02
    )


def test_policies_of_one_class_are_told_apart(tmp_path):
    first, second, third = (load_policy("random", BUNNY) for _ in range(3))
    config = make_config(
        BUNNY, "quick", None, {"others": [first, mixture({second: 1}), third, first]}
    )
    seated = [policy for policy, _ in Participants.of(config).tables[0].others]
    assert [*map(id, seated)] == [*map(id, (first, second, third, first))]


def test_a_partner_that_is_replaced_does_not_go_unnoticed(runs, race):
    with pytest.warns(UserWarning, match="runs/a goes with the old run"):
        train(BUNNY, "runs/a", overwrite=True, **race | {"others": "runs/a", "seed": 1})
    with pytest.warns(UserWarning, match="runs/a has changed since the run began"):
        resume("runs/a")


def test_a_run_resumes_from_another_folder_and_without_a_finished_teacher(runs, race, monkeypatch):
    guides = {"others": {"runs/a": 2, "greedy": 1}, "teacher": "runs/b", "teacher_until": 0.1}
    train(BUNNY, "pupil", **race | guides)
    with open("pupil/config.toml", "rb") as file:  # noqa: PTH123
        assert tomllib.load(file)["others"] == guides["others"]
    shutil.rmtree("runs/b")
    monkeypatch.chdir("runs")
    ran = rainbow("train", "--resume", "../pupil", "--steps", 1536)
    assert ran.code == 0, ran.err
    title = "".join(ran.out.partition("among")[2].split())
    assert "runs/a" in title.replace("\\", "/")
    assert "greedy" in title.partition("random")[0]


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ("runs/*/absent/*", "matches no run"),
        ("{greedy=-1}", "the weight of greedy must be"),
        ("{greedy=0}", "weights are all 0"),
        ("{greedy}", "as in {a=3,b=1}"),
    ],
)
def test_mistakes_get_one_line_and_leave_no_folder(tmp_path, monkeypatch, others, message):
    monkeypatch.chdir(tmp_path)
    assert message in refusal("train", BUNNY, "--set", f"others={others}")
    assert not list(tmp_path.iterdir())
