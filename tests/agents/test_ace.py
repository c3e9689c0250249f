"""`ace`, in both games."""

import pytest

from helpers.envs import BUNNY_V1, CELESTIAL
from rainbow_agents import evaluate, load_policy
from rainbow_agents.benchmarks.held_out_guard import refuse_held_out
from rainbow_agents.networks.sparse import has_value
from rainbow_agents.networks.weights import Network, shipped_file
from rainbow_envs.core.catalog import find_game


@pytest.mark.parametrize("players", range(2, 9))
def test_it_keeps_up_with_the_heuristic_in_celestial_rainbows(players):
    options = {"num_players": players, "magic_powers": "inert"}
    ace, heuristic = evaluate(CELESTIAL, ["ace", "heuristic"], games=150, workers=1, **options)
    assert ace.ci95[1] > heuristic.mean
    assert ace.truncations == 0


@pytest.mark.parametrize("players", range(2, 9))
def test_it_is_above_par_in_bunny_bop(players):
    [ace] = evaluate(BUNNY_V1, "ace", games=120, num_players=players, workers=1)
    assert ace.ci95[0] > 1 / players
    assert ace.truncations == 0


@pytest.mark.parametrize("game", [CELESTIAL, BUNNY_V1])
def test_it_reads_observations_alone_and_a_budget_adds_a_search(game):
    bare, searching = (load_policy(name, game) for name in ("ace", "ace@1"))
    assert not getattr(bare, "wants_games", False)
    assert searching.wants_games
    refuse_held_out(searching, "ace@1")
    assert has_value(Network.load(shipped_file(find_game(game), "ace")).parts)
