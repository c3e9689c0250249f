"""Files that earlier releases wrote still open. Never rewrite one: add a folder for a new version.

All of a game's files show one game, dealt from seed 0 to three players, after the replay's moves.
"""

import pickle
from pathlib import Path

import pytest

from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL, MODULES, snapshot, variant_id
from rainbow_envs import Replay

FIXTURES = Path(__file__).parent / "fixtures"
SMALL = {"cards_per_color": 5, "num_powers": 3, "row_limit": 5, "open_hands": True}


@pytest.mark.parametrize(
    ("version", "game_id", "options"),
    [
        ("v1", CELESTIAL, {}),
        ("v1", BUNNY, {}),
        ("v2", CELESTIAL, {"history": 4, "pad_to": 5} | SMALL),
        ("v2", BUNNY, {"patience": 2}),
        ("v2", BUNNY_V1, {"history": 4, "pad_to": 5}),
    ],
    ids=variant_id,
)
def test_stored_games_open(version, game_id, options):
    folder = FIXTURES / version
    replay = Replay.load(folder / f"{game_id}.jsonl")
    batch = pickle.loads((folder / f"{game_id}-batch.pickle").read_bytes())
    game = MODULES[game_id].Game(3, seed=0, **options)
    assert f"v{game.to_dict()['version']}" == version
    for move in replay.moves:
        game.play(move)
    for stored in (
        replay.final(),
        MODULES[game_id].Game.load(folder / f"{game_id}.json"),
        pickle.loads((folder / f"{game_id}-game.pickle").read_bytes()),
        batch.game(1),
    ):
        assert snapshot(stored) == snapshot(game)
    assert batch.step(batch.sample_actions()).action_mask.any(axis=-1).all()
