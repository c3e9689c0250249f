"""Files that earlier releases wrote still open. Never rewrite one: add a folder for a new version.

All of a game's files show one game, dealt from seed 0 to three players, after the replay's moves.
"""

import pickle
from pathlib import Path

import pytest

from helpers_envs import MODULES, snapshot
from rainbow_envs import Replay
from rainbow_envs.core.catalog import GAME_IDS

FIXTURES = Path(__file__).parent / "fixtures" / "v1"


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_version_1(game_id):
    replay = Replay.load(FIXTURES / f"{game_id}.jsonl")
    batch = pickle.loads((FIXTURES / f"{game_id}-batch.pickle").read_bytes())
    game = MODULES[game_id].Game(3, seed=0)
    for move in replay.moves:
        game.play(move)
    for stored in (
        replay.final(),
        MODULES[game_id].Game.load(FIXTURES / f"{game_id}.json"),
        pickle.loads((FIXTURES / f"{game_id}-game.pickle").read_bytes()),
        batch.game(1),
    ):
        assert snapshot(stored) == snapshot(game)
    assert batch.step(batch.sample_actions()).action_mask.any(axis=-1).all()
