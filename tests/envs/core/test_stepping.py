"""A batch compiled for its options plays what any other does, and only long play compiles one."""

import numpy as np
import pytest

from helpers.envs import BUNNY_V1, CELESTIAL, variant_id
from rainbow_envs import IllegalMoveError, make_batch
from rainbow_envs.core import stepping
from rainbow_envs.core.batch import keep_history, records_of
from rainbow_envs.core.catalog import find_game
from rainbow_envs.jit import shortcuts
from rainbow_envs.jit.compiling import JIT_DISABLED

pytestmark = pytest.mark.skipif(JIT_DISABLED or not shortcuts.ENABLED, reason="never specialized")

TABLES = [
    (CELESTIAL, {"num_players": 5, "hand_size": 3, "pad_to": 7, "history": 2, "reward": "cards"}),
    (BUNNY_V1, {"num_players": 3, "cards_per_color": 1, "pad_to": 4, "foresight": 2}),
]


def new_stepper(game_id):
    spec = find_game(game_id)
    return stepping.Stepper(spec, spec.options_type(), spec.record), spec.kernels.step_many


@pytest.fixture(autouse=True)
def _leave_no_long_play_behind():
    yield
    stepping.stepper_for.cache_clear()


@pytest.mark.parametrize(("game_id", "options"), TABLES, ids=variant_id)
def test_both_kernels_play_alike(game_id, options):
    general = make_batch(game_id, 300, seed=0, **options)
    keep_history(general)
    stepping.stepper_for.cache_clear()
    special = make_batch(game_id, 300, seed=0, threads=2, **options)
    keep_history(special)
    kernel = special._stepper.kernel_for(stepping.LARGE_BATCH)
    np.testing.assert_equal(special.reset(), general.reset())
    ended = 0
    for _ in range(200):
        actions = general.sample_actions()
        np.testing.assert_equal(special.sample_actions(), actions)
        np.testing.assert_equal(special.step(actions), step := general.step(actions))
        ended += step.terminated.sum()
    np.testing.assert_equal(records_of(special), records_of(general))
    assert ended > 100
    assert special._stepper.kernel_for(300) is kernel is not general._stepper.kernel_for(300)


def test_only_a_large_batch_or_long_play_is_worth_a_compile():
    (stepper, general), games = new_stepper(CELESTIAL), stepping.LARGE_BATCH // 2
    kernels = [stepper.kernel_for(games) for _ in range(stepping.LONG_PLAY // games)]
    assert set(kernels[:-1]) == {general}
    assert kernels[-1] is not general
    assert new_stepper(CELESTIAL)[0].kernel_for(stepping.LARGE_BATCH) is kernels[-1]


def test_a_house_rule_may_change_any_field_so_none_is_fixed(monkeypatch):
    monkeypatch.setattr(stepping, "rules_in_force", lambda: {"prism": object()})
    stepper, general = new_stepper(CELESTIAL)
    assert stepper.kernel_for(stepping.LARGE_BATCH) is general


@pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY_V1])
@pytest.mark.parametrize("wrong", [-1, 1 << 40, "masked"])
def test_no_thread_plays_if_another_finds_an_illegal_action(game_id, wrong):
    batch = make_batch(game_id, 2048, seed=0, threads=2)
    step, twin = batch.reset(), batch.clone()
    for game in range(2047, 0, -97):
        actions, before = twin.sample_actions(), [array.copy() for array in step]
        spoiled = actions.copy()
        spoiled[game:] = step.action_mask[game:].argmin(-1) if wrong == "masked" else wrong
        with pytest.raises(IllegalMoveError, match=f"^game {game}: "):
            batch.step(spoiled, out=step)
        np.testing.assert_equal(list(step), before)
        np.testing.assert_equal(batch.step(actions, out=step)[:-1], twin.step(actions)[:-1])
