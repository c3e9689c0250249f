"""Seeded games, written out for people to read: `PYTHONPATH=tests python THIS_FILE FOLDER`.

The stored ones may change only with a game's version. Each move ends with a checksum of every
seat's observation and mask, the global state and the rewards.
"""

import json
import random
import sys
from pathlib import Path
from zlib import crc32

import numpy as np

from helpers.envs import (
    BUNNY,
    BUNNY_V1,
    CELESTIAL,
    FIRST_VARIANTS,
    LATER_VARIANTS,
    MODULES,
    eager_move,
    variant_id,
)
from rainbow_envs import make_batch

SMALL = {"cards_per_color": 4, "num_powers": 2, "row_limit": 5, "open_hands": True}
GAMES = {
    f"{CELESTIAL}-two": (CELESTIAL, 27, {"num_players": 2}),
    f"{CELESTIAL}-five": (
        CELESTIAL,
        16,
        {"num_players": 5, "hand_size": 3, "first_player": "random"},
    ),
    f"{BUNNY}-four": (BUNNY, 0, {"num_players": 4, "cards_per_color": 2}),
    f"{BUNNY}-wild": (
        BUNNY,
        1,
        {
            "num_players": 2,
            "cards_per_color": 1,
            "wild_cards": True,
            "reshuffle": True,
            "speeds": [1, 3],
        },
    ),
    f"{CELESTIAL}-small": (CELESTIAL, 5, {"num_players": 3, "history": 2, "pad_to": 4} | SMALL),
    f"{BUNNY_V1}-two": (BUNNY_V1, 0, {"num_players": 2}),
    f"{BUNNY_V1}-impatient": (
        BUNNY_V1,
        2,
        {"num_players": 3, "cards_per_color": 1, "patience": 1, "history": 2, "pad_to": 5},
    ),
}


def checksum(*arrays):
    return crc32(b"".join(np.asarray(array).tobytes() for array in arrays))


def table_lines(game):
    for key, value in game.to_dict().items():
        is_nested = isinstance(value, list) and value and isinstance(value[0], dict)
        for entry in value if is_nested else [value]:
            yield f"{key}: {json.dumps(entry)}"


def playthrough_lines(game_id, seed, options):
    game, rng = MODULES[game_id].Game(seed=seed, **options), random.Random(seed)
    yield from (*table_lines(game), "")
    while not game.is_over:
        move = eager_move(game, rng)
        text = " ".join(move) if game.spec.simultaneous else f"player {game.player}: {move}"
        rewards = [game.step(actions) for actions in game.actions_for(move)]
        seen = [array for seat in range(game.num_players) for array in game.observe(seat).values()]
        yield f"{text:<48} {checksum(*seen, game.state(), np.float32(rewards)):08x}"
    yield from ("", *table_lines(game), f"scores: {game.scores}")


def batch_lines(variants):
    for game_id, options in variants:
        batch, total = make_batch(game_id, 2, seed=0, **options), 0
        batch.reset()
        for _ in range(150):
            total = checksum(np.uint32(total), *batch.step(batch.sample_actions()))
        batch.resample(1, seed=0)
        yield f"{total:08x} {checksum(batch.state()):08x} {game_id} {variant_id(options)}"


def write_all(folder):
    pages = {name: playthrough_lines(*game) for name, game in GAMES.items()}
    pages["batches"] = batch_lines(FIRST_VARIANTS)
    pages["batches-variants"] = batch_lines(LATER_VARIANTS)
    for name, lines in pages.items():
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
