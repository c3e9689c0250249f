"""Whatever one output says about a figure, all say, in every command and format."""

import csv
import html
import json
import shutil
import sys
from pathlib import Path

import pytest
from stable_baselines3.common.callbacks import ConvertCallback

from helpers.cli import rainbow
from helpers.paths import FIXTURES
from rainbow_agents.evaluation import matches
from rainbow_envs import InputError
from rainbow_training import plot_curves, resume
from rainbow_training.runs.evaluation_log import history_text

MODULE = """
from rainbow_agents import TextPolicy

def peeker(games, masks):
    return masks.argmax(axis=1)

peeker.cheats = True
mute = TextPolicy(lambda prompts: [""] * len(prompts))
"""
POLICIES = "stopped", "suspects:peeker", "suspects:mute"
MIXTURE = "{" + ",".join(f"{name}=1" for name in POLICIES) + "}"
METHOD = [f"all={name}" for name in POLICIES]
TABLE = "--players=2", "--option=max_cycles=2", "--workers=1"
TINY = "--steps=64", "--responders=1", "--set=num_envs=8", "--set=n_steps=8", "--set=batch_size=64"
TINY += "--set=threads=1", "--set=evaluations=1", "--set=evaluation_games=2", "--set=hidden=8,"

CAVEATS = [
    "was trained with cards",
    "is from an unfinished run (128 of 4,096 steps)",
    "sees hidden cards",
    "Played under house rules: prism replaced by mine",
    "A truncated game ran into max",
    "a figure says little about skill",
    "A random move stands in",
]
NOT_STANDARD, FEW_RUNS = "2 deals in place of 4,000", "With fewer than 10 runs"
#: Each command, and the caveats that it adds.
COMMANDS = {
    "evaluate": (["evaluate", *POLICIES, "--games=4", "--aggregate"], [FEW_RUNS]),
    "against": (["evaluate", "greedy", "--against", MIXTURE, "--games=40"], []),
    "mixture": (["evaluate", MIXTURE, "--games=40"], []),
    "cross-play": (["evaluate", *POLICIES, "--games=2", "--cross-play", "--aggregate"], []),
    "suite-1": (["benchmark", *POLICIES, "--deals=2"], [NOT_STANDARD]),
    "suite-2": (["benchmark", *POLICIES, "--deals=2", "--suite=2", "--aggregate"], [NOT_STANDARD]),
    "compare": (["compare", *METHOD, "random", "--games=4"], [FEW_RUNS]),
    "compare-suite": (["compare", *METHOD, "random", "--suite=2", "--deals=2"], [NOT_STANDARD]),
    "exploit": (["exploit", MIXTURE, *TINY, "--games=20"], ["The best responder is below par"]),
}


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    run = shutil.copytree(FIXTURES / "0.2.0/runs/mlp", tmp_path_factory.mktemp("run") / "stopped")
    assert not resume(run, steps=4096, callback=ConvertCallback(lambda *_: False)).finished
    return run


@pytest.fixture(autouse=True)
def suspects(stopped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(stopped, "stopped")
    Path("suspects.py").write_text(MODULE, "utf-8")
    monkeypatch.setattr(matches, "house_rules", lambda *table: {"prism": "mine"})  # saves compiling
    yield
    sys.modules.pop("suspects", None)


def figures_in(value):
    """Every mean with an interval, however deep."""
    if isinstance(value, dict) and {"mean", "ci95"} <= value.keys():
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from figures_in(inner)


@pytest.mark.parametrize("case", COMMANDS)
def test_every_output_has_every_caveat(case, words_drawn):
    (command, *words), own = COMMANDS[case]

    def printed(folder, *more):
        out = [] if command == "evaluate" else ["--out", folder]
        ran = rainbow(command, "bunny-bop-v1", *words, *TABLE, *out, *more)
        assert ran.code == 0, ran.err
        return ran.out

    outputs = {"json": printed("first", "--json")}
    with words_drawn() as drawn:
        outputs["terminal"] = printed("out")
    for path in filter(Path.is_file, Path("out").glob("*")):
        outputs[path.name] = " ".join(drawn) if path.suffix == ".png" else path.read_text("utf-8")
    assert len(outputs) == {"benchmark": 6, "compare": 9}.get(command, 2)
    outputs.pop("curves.csv", None)  # it has no rows, as these policies have no curves
    for name, text in outputs.items():
        plain = " ".join(html.unescape(text).replace("{-}", "-").split())
        missing = [caveat for caveat in (*CAVEATS, *own) if caveat not in plain]
        assert missing == ([FEW_RUNS] if name == "runs.csv" and FEW_RUNS in own else []), name
        if name.endswith(".csv"):
            assert all("house rules" in row["caveats"] for row in csv.DictReader(text.splitlines()))
    for figure in figures_in(json.loads(outputs["json"])):
        assert figure["truncations"] == figure["games"]
        assert any("house rules" in caveat for caveat in figure["caveats"])


def test_a_caveat_stays_with_the_figures_that_it_is_true_of():
    words = "bunny-bop-v1", "a=stopped", "b=greedy", "c=random", *TABLE, "--games=2", "--json"
    methods = json.loads(rainbow("compare", *words).out)["results"]
    figures = [*methods, *(chance for method in methods for chance in method["beats"])]
    told = ["unfinished" in " ".join(figure["caveats"]) for figure in figures]
    assert told == [True, False, False, True, True, False]
    assert "unfinished" in Path("comparison/curves.csv").read_text("utf-8")


def test_a_runs_curve_has_its_caveats(words_drawn):
    with words_drawn() as drawn:
        assert rainbow("plot", "stop*", "--out=curves.pdf").code == 0
    assert "stopped is from an unfinished run (128 of 4,096 steps)." in drawn
    assert Path("curves.pdf").read_bytes().startswith(b"%PDF")


def test_seeds_share_a_line_that_names_their_truncated_games(tmp_path, words_drawn):
    for seed, share in enumerate((0.25, 0.5)):
        run = shutil.copytree(FIXTURES / "v2/run", tmp_path / "_$x$" / f"seed-{seed}")
        (run / "checkpoint.safetensors").unlink()
        row = {"steps": 8, "seconds": 1, "score": 0.2, "low": 0, "high": 1, "truncated": share}
        (run / "evaluations.csv").write_text(history_text([row]), "utf-8", newline="")
    with words_drawn() as drawn:
        plot_curves(tmp_path / "*" / "seed-*", tmp_path / "curves.png")
    assert " _$x$ (band: 95% over 2 seeds)\nat its worst evaluation (50% truncated)" in drawn
    with pytest.raises(InputError, match="matches no run"):
        plot_curves(tmp_path / "none-*", tmp_path / "curves.png")
