"""Pickles that release 0.2.0 made of users' networks, and of an env. Never regenerate them."""

import json
import pickle
from pathlib import Path

import pytest

from helpers.moves import differing, moves_of

STORED = Path(__file__).with_name("pickles-0.2.0")
PLAYED = json.loads((STORED / "moves.json").read_bytes())


def opened(name):
    return pickle.loads((STORED / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", PLAYED)
def test_a_policy_plays_its_moves(name):
    game, options, moves = PLAYED[name].values()
    stored, policy = [*map(int, moves.split())], pickle.loads(pickle.dumps(opened(name)))
    played = moves_of(policy, game, games=4, limit=100, stored=stored, **options)
    assert differing(played, stored) <= 1  # another processor may round otherwise


def test_an_env_goes_on_among_its_pool():
    env = opened("env")
    env.step(0)
    assert env.observation_space.contains(env.reset()[0])
