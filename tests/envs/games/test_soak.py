"""A short soak, which also keeps the long one's checks in working order."""

import pytest

from benchmarks import patience, soak
from helpers.envs import BUNNY, BUNNY_V1, VARIANTS, variant_id


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_invariants_hold(game_id, options):
    assert soak.soak_table(game_id, options, num_envs=32, seed=0, steps=400) > 0


def test_stalling_players_freeze_v0_and_never_v1():
    for game_id, some in ((BUNNY, True), (BUNNY_V1, False)):
        _, truncated = patience.play(game_id, 200, num_players=2, wild_cards=True)
        assert truncated.any() == some
