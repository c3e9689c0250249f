"""A short soak, which also keeps the long one's checks in working order."""

import pytest

from benchmarks import soak
from helpers_envs import VARIANTS, variant_id


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_invariants_hold(game_id, options):
    assert soak.soak_table(game_id, options, num_envs=32, seed=0, steps=400) > 0
