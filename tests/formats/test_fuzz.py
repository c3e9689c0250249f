"""Mangled input is either refused with our own error, or gives a game that plays soundly.

Run these with NUMBA_BOUNDSCHECK=1 after changing a reader. FUZZ_ROUNDS makes them longer.
"""

import contextlib
import json
import os
import random
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from helpers.envs import CELESTIAL, MODULES, RAINBOW, VARIANTS, eager_move, playthrough
from helpers.reference_rules import POWERS
from rainbow_envs import IllegalMoveError, InputError, Replay

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 600))
FIXTURES = Path(__file__).parent / "fixtures" / "v2"
CARDS = [*RAINBOW, "wild", *POWERS]
ODD_VALUES = [
    *(None, True, -1, 127, 256, 2**31, 2**64, 10**5000, [10**5000], 0.5, float("nan"), "", "é\0"),
    *(
        [],
        {},
        [[]],
        {"": 0},
        {3: 4},
        ["wild"] * 55,
        ["red"] * 300,
        "swap down:red",
        "karma up0:wild",
    ),
    reduce(lambda inner, _: [inner], range(3000), []),
]
every_game = pytest.mark.parametrize("game_id", MODULES)


def slots(value):
    """Every container in a position, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def mangled(text, rng):
    position = json.loads(text)
    for container, key in rng.sample(list(slots(position)), rng.randint(1, 3)):
        with contextlib.suppress(LookupError):  # an earlier change removed it
            old, roll = container[key], rng.random()
            if roll < 0.25:
                container[key] = rng.choice(ODD_VALUES)
            elif roll < 0.5:
                del container[key]
            elif isinstance(old, list):
                old.append(rng.choice(old or CARDS))
            else:
                container[key] = rng.choice(CARDS) if isinstance(old, str) else rng.randrange(9)
    return position


def play_on(game, rng):
    assert type(game).from_dict(game.to_dict()).to_dict() == game.to_dict()
    game = game.resample(rng.randrange(game.num_players), 0)
    for _ in range(25):
        assert np.all((game.state() >= 0) & (game.state() <= game.encoding.state.high))
        if not game.is_over:
            game.play(eager_move(game, rng))
    type(game).from_dict(game.to_dict())


@every_game
def test_positions(game_id):
    rng, accepted = random.Random(0), 0
    sound = [
        json.dumps(game.to_dict())
        for other_id, options in VARIANTS
        if other_id == game_id
        for game in islice(playthrough(game_id, 0, **options), 0, 150, 5)
    ]
    for _ in range(ROUNDS):
        try:
            game = MODULES[game_id].Game.from_dict(mangled(rng.choice(sound), rng))
        except InputError:
            continue
        play_on(game, rng)
        accepted += 1
    assert 0.1 < accepted / ROUNDS < 0.9


@every_game
def test_every_odd_value_in_every_top_level_field(game_id):
    *_, game = islice(playthrough(game_id, 0), 9)
    position, refused = game.to_dict(), 0
    for key in position:
        for value in ODD_VALUES:
            try:
                type(game).from_dict(position | {key: value}).state()
            except InputError as error:
                refused += len(str(error)) < 500
    assert refused > 0.8 * len(position) * len(ODD_VALUES)


@every_game
def test_replays(game_id, tmp_path):
    rng, sound = random.Random(0), (FIXTURES / f"{game_id}.jsonl").read_bytes()
    refused = 0
    for _ in range(ROUNDS // 3):
        cut, source = rng.randrange(len(sound)), rng.randrange(len(sound))
        patch = rng.choice([b"", rng.randbytes(2), b"\n", sound[source : source + 20], b"9"])
        (tmp_path / "game.jsonl").write_bytes(sound[:cut] + patch + sound[cut + rng.randrange(9) :])
        try:
            Replay.load(tmp_path / "game.jsonl").to_arrays()
        except InputError:
            refused += 1
    assert refused > ROUNDS // 6


def test_notation():
    rng = random.Random(0)
    kinds = ["build", "swap", "karma", "last-resort", "power", "end", "with", ""]
    places = ["down", "up0", "up1", "up7", "up8", "row0", "row4", "row5", "row-1", ""]
    words = [
        *(f"{place}:{color}" for place in places for color in CARDS[:9]),
        *POWERS,
        ":",
        "\0",
        "İ",
    ]
    for game in playthrough(CELESTIAL, 0, num_players=2):
        before, legal = game.to_dict(), set(map(str, game.legal_moves()))
        typed = [
            " ".join([rng.choice(kinds), *rng.choices(words, k=rng.randrange(4))])
            for _ in range(ROUNDS // 30)
        ]
        for move in (*typed, rng.choice(ODD_VALUES)):
            child = game.clone()
            try:
                child.play(move)
            except IllegalMoveError:
                assert not isinstance(move, str) or move not in legal
                assert child.to_dict() == before
            else:
                assert child.last_move in legal
