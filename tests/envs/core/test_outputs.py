"""A step's memory is used again, but never while anything refers to it; and the pace of a team."""

import numpy as np
import pytest

from helpers.envs import BUNNY, CELESTIAL
from rainbow_envs import make_batch
from rainbow_envs.jit import threads

both_games = pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY])


def started(game_id):
    batch = make_batch(game_id, 512, seed=0, max_cycles=3)
    batch.reset()
    return batch


@both_games
def test_memory_that_nobody_holds_is_used_again(game_id):
    batch = started(game_id)
    batch.step(batch.sample_actions())
    owners = [batch.step(batch.sample_actions()).observation for _ in range(2)]
    addresses = {array.ctypes.data for array in owners}
    del owners
    ballast = [np.ones(batch.num_envs * size, np.int8) for size in (240, 556) * 4]
    assert batch.step(batch.sample_actions()).observation.ctypes.data in addresses
    assert not addresses & {array.ctypes.data for array in ballast}


@both_games
@pytest.mark.parametrize("field", ["observation", "action_mask", "final_observation"])
@pytest.mark.parametrize(
    "hold",
    [lambda a: a, lambda a: a[3:9].T[::2], memoryview, np.from_dlpack, lambda a: a.view(np.uint8)],
    ids=["itself", "slice", "memoryview", "dlpack", "view"],
)
def test_whatever_is_held_never_changes(game_id, field, hold):
    batch, held = started(game_id), []
    for _ in range(40):
        kept = hold(getattr(batch.step(batch.sample_actions()), field))
        held.append((kept, np.array(kept)))
    assert all(np.array_equal(kept, copy) for kept, copy in held)


@both_games
def test_recycled_steps_equal_fresh_ones(game_id):
    recycling, hoarding, hoard = started(game_id), started(game_id), []
    for index in range(60):
        actions = hoarding.sample_actions()
        hoard.append(hoarding.step(actions))
        if index % 7 == 3:  # a step that is written over, and then let go
            recycling.step(actions, out=recycling.observe())
        else:
            np.testing.assert_equal(recycling.step(actions), hoard[-1])


@pytest.mark.parametrize(("alone", "together"), [(1.0, 0.55), (1.0, 3.0)], ids=["idle", "busy"])
def test_a_team_keeps_close_to_the_quicker_way(monkeypatch, alone, together):
    clock, paces = [0.0], {1: 1e-3 * together, 2: 1e-3 * alone}

    def run(kernel, games, members, args):
        clock[0] += paces[members]

    monkeypatch.setattr(threads, "JIT_DISABLED", False)
    monkeypatch.setattr(threads, "_run", run)
    monkeypatch.setattr(threads, "perf_counter", lambda: clock[0])
    team = threads.Team(4096)
    for _ in range(2):  # the machine's load changes halfway
        clock[0], paces = 0.0, {1: paces[2], 2: paces[1]}
        for _ in range(30_000):
            team.run(None, 2)
        assert clock[0] < 1.1 * 30_000 * min(paces.values())
