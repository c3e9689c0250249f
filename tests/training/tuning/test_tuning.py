import shutil
import sqlite3
from contextlib import closing

import pytest

from helpers.cli import rainbow
from rainbow_envs import InputError
from rainbow_training import tune
from rainbow_training.errors import DivergedError
from rainbow_training.runs.configuring import make_config
from rainbow_training.runs.starting import Session
from rainbow_training.runs.trainer import Trainer
from rainbow_training.tuning.trials import run_trial


@pytest.fixture(scope="module")
def study(tmp_path_factory, race):
    """In a folder whose name a URL or a template would misread."""
    path = tmp_path_factory.mktemp("studies") / "lr{3e-4} top 10% #λ %20"
    tune("bunny-bop", path, trials=1, **race)
    return path


def test_a_study_resumes_and_its_best_config_trains(study, race, tmp_path):
    assert [path.name for path in study.parent.iterdir()] == [study.name]
    path = shutil.copytree(study, tmp_path / "copy")
    (first,) = tune("bunny-bop", path, trials=1, **race).trials
    assert first.value == max(first.intermediate_values.values())
    resumed = tune("bunny-bop", path, trials=2, **race)
    assert resumed.trials[0].params == first.params != resumed.trials[1].params
    best = make_config("bunny-bop", "quick", path / "best.toml", {})
    assert best.learning_rate == resumed.best_params["learning_rate"]
    with pytest.raises(InputError, match="a study of other settings"):
        tune("bunny-bop", path, trials=3, **race | {"steps": 5})


def change_a_score(file):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE trial_values SET value = value + 0.5")


@pytest.mark.parametrize(
    "harm",
    [
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(b"not a database" * 99),
        lambda file: file.write_bytes(file.read_bytes()[:50_000]),
        lambda file: file.write_bytes(file.read_bytes()[:50_000].ljust(file.stat().st_size, b"\0")),
        lambda file: file.write_bytes(file.read_bytes().replace(b"[options]", b"[options ")),
        change_a_score,
    ],
    ids=["emptied", "replaced", "cut", "zeroed", "config", "score"],
)
def test_a_damaged_study_is_refused_and_keeps_its_best(study, race, tmp_path, harm):
    path = shutil.copytree(study, tmp_path / "copy")
    harm(path / "study.sqlite3")
    with pytest.raises(InputError, match=r"study\.sqlite3 is (damaged|empty)"):
        tune("bunny-bop", path, trials=2, **race)
    assert (path / "best.toml").read_bytes() == (study / "best.toml").read_bytes()


def test_a_trial_stops_when_it_is_pruned(race):
    session, asked = (
        Session.of(make_config("bunny-bop", "quick", None, race), False, lambda _: False),
        [],
    )
    verdict = run_trial(session, lambda evaluation, score: asked.append(evaluation) or True)
    assert (verdict, asked) == ((None, "pruned"), [1])


def test_a_trial_says_if_its_games_were_truncated_or_it_diverged(tmp_path, tiny, monkeypatch):
    flags = [f"--set={name}={value}" for name, value in tiny.items()]
    command = ["tune", "bunny-bop", "--steps", 1, "--option", "max_cycles=2", *flags]
    printed = rainbow(*command, "--trials", 1, "--out", tmp_path / "a b").out
    assert printed.count("0.000 (100% truncated)") == 2
    assert f"--config '{tmp_path / 'a b' / 'best.toml'}'" in printed

    def diverge(trainer):
        raise DivergedError

    monkeypatch.setattr(Trainer, "_check_finite", diverge)
    ran = rainbow(*command, "--trials", 2, "--out", tmp_path / "c")
    assert ran.out.count("diverged") == 2
    assert "no trial ran to its end" in ran.err


@pytest.mark.parametrize(
    "mistake", [{"device": "meta"}, {"memory_gb": 0.001}, {"others": "gready"}]
)
def test_a_mistake_leaves_no_study(tmp_path, race, mistake):
    # With the sizes left to the search, the memory must do for the largest of them.
    settings = {name: race[name] for name in race.keys() - {"n_steps", "batch_size"}}
    with pytest.raises(InputError):
        tune("bunny-bop", tmp_path / "study", **settings | mistake)
    assert not list(tmp_path.iterdir())
