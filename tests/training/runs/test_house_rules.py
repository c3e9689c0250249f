"""What is trained under a replaced power says so, and is not used without it."""

import json
import shutil

import pytest

from helpers.cli import rainbow, refusal
from rainbow_agents import evaluate, load_policy
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_envs import InputError
from rainbow_envs.core.house_rules import adopt
from rainbow_training import as_policy, export_policy, load_model, resume, train, tune

GAME = "celestial-rainbows"


def test_nothing_made_under_a_replaced_power_is_used_without_it(
    replace_power, celestial_run, tiny, tmp_path
):
    settings = tiny | {"steps": 512, "options": {"max_cycles": 3}}
    standard = shutil.copytree(celestial_run.path, tmp_path / "standard")
    replace_power("prism", lambda state: None)
    run = train(GAME, tmp_path / "run", **settings).path
    assert resume(run, steps=1024).finished
    tune(GAME, tmp_path / "study", trials=1, **settings)
    export_policy(model := load_model(run), tmp_path / "exported", GAME)
    live = as_policy(model)
    assert list(json.loads((run / "run.json").read_bytes())["house_rules"]) == ["prism"]
    with pytest.raises(InputError, match="began under the standard powers"):
        resume(standard, steps=4096)

    adopt({})
    champion = Network.load(SHIPPED / "celestial_rainbows_v0-champion.safetensors")
    champion.house_rules = Network.load(tmp_path / "exported").house_rules
    champion.save(tmp_path / "champion")
    for use in (
        lambda: resume(run, steps=2048),
        lambda: load_model(run),
        lambda: load_policy(run, GAME),
        lambda: load_policy(tmp_path / "exported", GAME),
        lambda: load_policy(tmp_path / "champion", GAME),
        lambda: evaluate(GAME, live, games=1),
        lambda: tune(GAME, tmp_path / "study", trials=2, **settings),
    ):
        with pytest.raises(InputError, match=r"made with the replaced effect .* for prism"):
            use()
    assert "for prism" in refusal(
        "train-champion", GAME, tmp_path / "w", "--start", tmp_path / "champion"
    )
    assert rainbow("plot", run, "--out", tmp_path / "curves.png").code == 0
