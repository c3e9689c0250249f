"""Celestial Rainbows' `teammate`: a partner for strangers and for people."""

import numpy as np
import pytest

from helpers.cli import rainbow
from rainbow_agents import benchmark, evaluate, load_policy
from rainbow_agents.networks.weights import Network, shipped_file
from rainbow_envs import InputError, Replay
from rainbow_envs.celestial_rainbows.game import SPEC

GAME = "celestial-rainbows"


@pytest.mark.parametrize("players", range(2, 9))
def test_it_finishes_its_games_at_every_table(players):
    options = {"num_players": players, "magic_powers": "inert"}
    greedy, teammate = evaluate(GAME, ["greedy", "teammate"], games=100, workers=1, **options)
    assert teammate.truncations == 0
    assert teammate.mean > greedy.mean


@pytest.mark.parametrize("players", [2, 4])
def test_it_is_a_better_partner_for_the_heuristic_than_the_expert_is(players):
    options = {"num_players": players, "magic_powers": "inert", "against": "heuristic"}
    pair = ["expert", "teammate"]
    expert, teammate = evaluate(GAME, pair, games=400, rotate=False, workers=1, **options)
    assert teammate.mean > expert.mean


def test_play_seats_it_by_default_and_it_spares_a_person_long_runs_of_swaps(tmp_path):
    swaps = []
    for seed in range(8):
        saved = tmp_path / f"{seed}.jsonl"
        command = f"play {GAME} --watch --pace 0 --seed {seed} --save".split()
        assert rainbow(*command, saved).code == 0
        recorded = Replay.load(saved)
        assert recorded.notes["players"] == ["teammate"] * 4
        swaps.append(sum(move.startswith("swap") for move in recorded.moves))
    assert np.mean(swaps) < 35


def test_it_was_trained_with_no_held_out_partner():
    notes = Network.load(shipped_file(SPEC, "teammate")).notes
    company = notes["config"]["others"] + notes["start"]["config"]["others"]
    assert {name.partition("/")[0] for name in company} <= {"training-pool", "heuristic", "greedy"}


def test_it_does_not_search():
    with pytest.raises(InputError, match="no search budget"):
        load_policy("teammate@1", GAME)


def test_suite_1_plays_it_only_if_it_is_named():
    (table,) = benchmark("greedy", game=GAME, num_players=2, deals=2, workers=1)
    assert {result.policy for result in table.results} == {"random", "greedy", "heuristic", "ppo"}
