"""Seeded games stay what they are, in another process, compiled or not."""

from pathlib import Path

import pytest

from helpers.envs import run_python
from rainbow_envs.core.catalog import GAME_IDS

HERE = Path(__file__).parent


def pages(folder):
    return {path.name: path.read_text().splitlines() for path in folder.glob("*.txt")}


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_every_game_has_a_playthrough(game_id):
    assert any(name.startswith(game_id) for name in pages(HERE))


@pytest.mark.parametrize(
    "setting",
    [{}, {"RAINBOW_NUMBA_SHORTCUTS": 0}, {"NUMBA_DISABLE_JIT": 1}],
    ids=["compiled", "public-api-alone", "plain-python"],
)
def test_seeded_games_are_unchanged(tmp_path, setting):
    script = HERE / "playthroughs.py"
    run_python("-Werror::RuntimeWarning", script, tmp_path, PYTHONPATH=HERE.parent, **setting)
    written, stored = pages(tmp_path), pages(HERE)
    assert written.keys() == stored.keys()
    for name, lines in stored.items():
        assert written[name] == lines, name
