"""Training under the variants, and which tables a trained policy may then play."""

import json
import warnings

import pytest
from matplotlib.axes import Axes
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from helpers.cli import rainbow
from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL
from rainbow_agents import benchmark, evaluate, load_policy
from rainbow_envs import InputError, make_batch
from rainbow_training import as_policy, export_policy, make_vec_env, plot_curves

pytestmark = pytest.mark.usefixtures("blank_plots")

TINY = ["--steps", 512, *(f"--set={s}" for s in ("num_envs=8", "evaluations=1", "batch_size=64"))]
TINY += ["--set=evaluation_games=8", "--set=hidden=8", "--set=threads=1", "--option=max_cycles=2"]


def untrained(game_id, **options):
    env = make_vec_env(game_id, 2, **options)
    return MaskablePPO("MlpPolicy", env, seed=0, policy_kwargs={"net_arch": [16]})


@pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY_V1])
def test_a_padded_policy_plays_every_table_as_it_would_padded(game_id, tmp_path):
    model, path = untrained(game_id, pad_to=5, history=2), tmp_path / "policy.safetensors"
    export_policy(model, path, game_id)

    def moves(policy, **options):
        settings = {"games": 4, "workers": 1, "keep_replays": True, "max_cycles": 30}
        return evaluate(game_id, policy, **settings, **options)[0].best.moves

    with warnings.catch_warnings(action="error", category=UserWarning):
        for players in (2, 5):
            expected = moves(path, num_players=players, pad_to=5, history=2)
            assert moves(path, num_players=players, history=2) == expected
            assert moves(path, num_players=players) == expected
            assert moves(as_policy(model), num_players=players, pad_to=8, history=9) == expected
    with pytest.raises(InputError, match="up to 5 players"):
        load_policy(path, game_id, num_players=6, history=2)
    with pytest.raises(InputError, match="give the option history=2"):
        load_policy(path, game_id)(*make_batch(game_id, 1).reset()[:2])


def test_a_policy_is_refused_where_it_cannot_play(tmp_path):
    export_policy(untrained(BUNNY_V1), path := tmp_path / "policy.safetensors", BUNNY_V1)
    for game_id, options, cause in [
        (BUNNY, {}, "trained on bunny_bop_v1"),
        (BUNNY_V1, {"patience": None}, "it reads idle"),
        (BUNNY_V1, {"num_players": 3, "pad_to": 4}, "with 4 players.*pad_to"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_policy(path, game_id, **options)
    with pytest.warns(UserWarning, match="patience=10, not 3"):
        load_policy(path, BUNNY_V1, patience=3)
    with pytest.raises(InputError, match="no ppo is shipped for bunny_bop_v1"):
        load_policy("ppo", BUNNY_V1)


def test_a_forgotten_variant_is_warned_of(tmp_path):
    export_policy(untrained(CELESTIAL, row_limit=4), path := tmp_path / "p.safetensors", CELESTIAL)
    with pytest.warns(UserWarning, match="row_limit=4, not 7"):
        load_policy(path, CELESTIAL)


@pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY])
def test_the_shipped_ppo_plays_alike_under_history_and_padding(game_id):
    plain, dressed = (
        evaluate(game_id, "ppo", games=16, workers=1, **options)[0].scores.tolist()
        for options in ({}, {"history": 4, "pad_to": 8})
    )
    assert plain == dressed


def test_a_run_without_patience_resumes_without_it(tmp_path):
    options = "--option", "patience=none"
    assert rainbow("train", "bunny-bop-v1", "--out", tmp_path, *TINY, *options).code == 0
    assert rainbow("train", "--resume", tmp_path, "--steps", 1024).code == 0
    assert load_policy(tmp_path, BUNNY_V1, patience=None).network.options["patience"] is None


@pytest.mark.parametrize(
    ("name", "is_noted"), [("Bunny-Bop", True), ("bunny-bop-v0", False), ("bunny_bop_v1", False)]
)
def test_the_bare_name_points_to_v1(name, is_noted, tmp_path):
    done = rainbow("evaluate", name, "greedy", "--games", 4, "--workers", 1, "--json")
    assert json.loads(done.out)["results"]
    report = "--deals", 1, "--players", 2, "--workers", 1, "--out", tmp_path
    for err in (done.err, rainbow("benchmark", name, "random", *report).err):
        assert err.count("for new work use bunny-bop-v1") == is_noted


@pytest.mark.parametrize(
    ("game_id", "option"),
    [
        (BUNNY, "patience=3"),
        (BUNNY_V1, "history=2"),
        (CELESTIAL, "pad_to=4"),
        (CELESTIAL, "row_limit=4"),
    ],
)
def test_a_report_names_the_variant(game_id, option, tmp_path):
    report = "--deals", 1, "--players", 2, "--workers", 1, "--out", tmp_path
    assert rainbow("benchmark", game_id, "random", "--option", option, *report).code == 0
    assert option.replace("=", " = ") in (tmp_path / "report.html").read_text("utf-8")


def test_a_policy_of_v1_is_benchmarked_on_v1_unasked(tmp_path):
    export_policy(untrained(BUNNY_V1), path := tmp_path / "policy.safetensors", BUNNY_V1)
    tables = benchmark([path, "random"], num_players=4, deals=1, workers=1)
    assert [(table.game, table.entered) for table in tables] == [
        (CELESTIAL, ["random"]),
        (BUNNY, ["random"]),
        (BUNNY_V1, [str(path)]),
    ]


def test_a_plot_names_the_options_in_which_its_runs_differ(tmp_path, monkeypatch):
    for limit in (3, 7):
        words = "--out", tmp_path / str(limit), "--option", f"row_limit={limit}"
        assert rainbow("train", CELESTIAL, "--players", 2, *words, *TINY).code == 0
    labels = []
    monkeypatch.setattr(
        Axes, "legend", lambda axes, **_: labels.extend(axes.get_legend_handles_labels()[1])
    )
    plot_curves(tmp_path, tmp_path / "curves.png")
    assert [label.splitlines()[1] for label in labels] == ["row_limit = 3", "row_limit = 7"]


def test_overwriting_names_the_older_runs_that_stay(tmp_path):
    def train(*words):
        done = rainbow("train", BUNNY_V1, "--players", 2, "--out", tmp_path, *TINY, *words)
        assert done.code == 0
        return done.err

    assert "older runs" not in train()
    assert f"older runs are still in {tmp_path};" in train("--seeds", 2, "--overwrite")
    assert "holds a run and a set" in rainbow("train", "--resume", tmp_path).err
    assert f"{tmp_path / 'seed-0'}, {tmp_path / 'seed-1'};" in train("--overwrite")


def test_a_new_normalizer_does_not_pass_for_the_models_own():
    def normalized():
        return VecNormalize(make_vec_env(BUNNY_V1, 2, others="greedy"))

    model = MaskablePPO("MlpPolicy", normalized(), n_steps=32, n_epochs=1).learn(64)
    assert as_policy(model, env=model.get_env())
    with pytest.raises(InputError, match=r"VecNormalize\.load"):
        as_policy(model, env=normalized())
