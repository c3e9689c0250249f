"""Runs, studies, weights and reports from format version 1. Never regenerate these fixtures."""

import csv
import json
import shutil
from pathlib import Path

from rainbow_agents import benchmark, evaluate
from rainbow_agents.evaluation.report import write_report
from rainbow_training import load_model, plot_curves, resume, tune

V1 = Path(__file__).with_name("fixtures") / "v1"


def test_a_stored_run_plays_plots_and_resumes(tmp_path):
    run = shutil.copytree(V1 / "run", tmp_path / "run")
    assert evaluate("bunny-bop", run, num_players=2, cards_per_color=1, games=4)[0].games == 4
    assert load_model(run).num_timesteps == 128
    plot_curves([run], tmp_path / "curves.png")
    assert resume(run, steps=256).steps == 256


def test_a_stored_study_goes_on(tmp_path):
    study = shutil.copytree(V1 / "study", tmp_path / "study")
    assert len(tune("bunny-bop", study, trials=2, config=V1 / "run" / "config.toml").trials) == 2


def test_reports_keep_their_fields(tmp_path):
    write_report(benchmark("greedy", game="bunny-bop", num_players=3, deals=2), tmp_path)

    def fields(folder):
        report = json.loads((folder / "results.json").read_text())
        (table,) = report["tables"]
        columns = next(csv.reader((folder / "results.csv").read_text().splitlines()))
        return [set(report), set(table), set(table["results"][0]), set(columns)]

    for stored, written in zip(fields(V1 / "report"), fields(tmp_path), strict=True):
        assert stored <= written
