"""Runs, studies, weights and reports of each format version. Never regenerate these fixtures."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from rainbow_agents import benchmark, evaluate, load_policy
from rainbow_agents.reports.files import write_report
from rainbow_envs import InputError
from rainbow_training import load_model, plot_curves, resume, tune
from rainbow_training.runs.seeds import SeedSet

V1, V2 = (Path(__file__).with_name("fixtures") / version for version in ("v1", "v2"))
pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # as of damage
each_version = pytest.mark.parametrize("stored", [V1, V2], ids=["v1", "v2"])


@each_version
def test_a_stored_run_plays_plots_and_resumes(tmp_path, stored):
    run = shutil.copytree(stored / "run", tmp_path / "run")
    assert evaluate("bunny-bop", run, num_players=2, cards_per_color=1, games=4)[0].games == 4
    assert load_model(run).num_timesteps == 128
    plot_curves([run], tmp_path / "curves.png")
    assert resume(run, steps=256).steps == 256


@pytest.mark.parametrize("name", ["config.toml", "checkpoint.safetensors"])
@pytest.mark.parametrize("kept", [0.5, 0.97])
def test_damage_to_a_run_with_no_checksums_is_noticed(tmp_path, name, kept):
    file = shutil.copytree(V1 / "run", tmp_path / "run") / name
    whole = file.read_bytes()
    start = whole[: int(len(whole) * kept)]
    is_text = name.endswith("toml")
    file.write_bytes(start.rpartition(b"\n")[0] if is_text else start.ljust(len(whole), b"\0"))
    with pytest.raises(InputError, match=f"{name} is (damaged|not valid)"):
        resume(file.parent, steps=256)


@each_version
def test_a_stored_study_goes_on(tmp_path, stored):
    study = shutil.copytree(stored / "study", tmp_path / "study")
    assert len(tune("bunny-bop", study, trials=2, config=V1 / "run" / "config.toml").trials) == 2


def test_a_stored_set_of_seeds_is_finished(tmp_path):
    shutil.copy(V2 / "seeds.json", tmp_path)
    shutil.copytree(V2 / "run", tmp_path / "seed-0")
    assert [run.steps for run in SeedSet.read(tmp_path).train()] == [128, 128]


def test_stored_weights_keep_their_normalization_and_frames():
    policy = load_policy(V2 / "wrapped.safetensors", "bunny-bop", num_players=2)
    assert [type(stage).__name__ for stage in policy.network.inputs] == ["Normalize", "Stack"]
    assert evaluate("bunny-bop", policy, num_players=2, games=4, max_cycles=9)[0].games == 4


def test_reports_keep_their_fields(tmp_path):
    write_report(benchmark("greedy", game="bunny-bop", num_players=3, deals=2), tmp_path)

    def fields(folder):
        report = json.loads((folder / "results.json").read_bytes())
        (table,) = report["tables"]
        columns = next(csv.reader((folder / "results.csv").read_text("utf-8").splitlines()))
        return [set(report), set(table), set(table["results"][0]), set(columns)]

    for stored, written in zip(fields(V1 / "report"), fields(tmp_path), strict=True):
        assert stored <= written
