"""Two threads in one batch or one game, and arrays that overlap, tear nothing."""

import contextlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import loky
import numpy as np
import pytest

from helpers.envs import BUNNY, CELESTIAL, MODULES
from rainbow_envs import IllegalMoveError, InputError, independent_seeds, make_batch
from rainbow_envs.core.batch import records_of
from rainbow_envs.jit.threads import available_cores

both_games = pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY])


def together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


@both_games
def test_looking_from_another_thread_changes_nothing(game_id):
    shared, alone = (make_batch(game_id, 2048, seed=0) for _ in range(2))
    shared.reset(), alone.reset()

    def play(batch):
        for _ in range(150):
            batch.step(batch.observe().action_mask.argmax(-1))

    def look():
        for _ in range(150):
            assert (shared.observe().observation <= shared.encoding.observation.high).all()
            assert (shared.state() <= shared.encoding.state.high).all()

    together(lambda: play(shared), look)
    play(alone)
    assert (shared.state() == alone.state()).all()


@both_games
def test_two_threads_step_one_batch_in_turn(game_id):
    batch = make_batch(game_id, 1024, seed=0, threads=2)
    batch.reset()

    def play():
        for _ in range(200):
            with contextlib.suppress(IllegalMoveError):  # the other thread moved first
                batch.step(batch.sample_actions())

    together(play, play)
    for game in map(batch.game, range(0, 1024, 16)):
        assert (game.from_dict(game.to_dict()).state() == game.state()).all()


def test_two_threads_step_one_game_in_turn():
    game = MODULES[BUNNY].Game(8, seed=0, max_cycles=100_000)
    together(*[lambda: [game.step([0] * 8) for _ in range(10_000)]] * 2)
    assert game.view(0).tick == 20_000


@pytest.mark.parametrize(
    ("field", "same_as"), [("truncated", "terminated"), ("final_observation", "observation")]
)
def test_fields_of_out_may_not_share_memory(field, same_as):
    batch = make_batch(CELESTIAL, 8, seed=0)
    step, before = batch.reset(), batch.state()
    with pytest.raises(InputError, match=f"out.{same_as} and out.{field} share memory"):
        batch.step(batch.sample_actions(), out=step._replace(**{field: getattr(step, same_as)}))
    assert (batch.state() == before).all()


def test_actions_may_lie_in_the_memory_of_out():
    batch, twin = (make_batch(CELESTIAL, 8, seed=0) for _ in range(2))
    out, actions = batch.reset(), twin.reset().action_mask.argmax(-1)
    inside = out.observation.reshape(-1)[:64].view(np.int64)
    inside[:] = actions
    assert (batch.step(inside, out=out).observation == twin.step(actions).observation).all()


def test_a_damaged_pickle_of_a_batch_is_noticed():
    batch = make_batch(CELESTIAL, 8, seed=0)
    batch.reset()
    deck = records_of(batch)["deck"][3].tobytes()
    with pytest.raises(InputError, match="damaged"):
        pickle.loads(pickle.dumps(batch).replace(deck, bytes(len(deck))))


def test_batches_with_independent_seeds_share_no_deal():
    def deals(seed):
        batch = make_batch(CELESTIAL, 64, seed=seed)
        batch.reset()
        return {row.tobytes() for row in batch.state()}

    assert len(deals(0) & deals(1)) == 63
    assert len(deals(independent_seeds(0, 64)) | deals(independent_seeds(1, 64))) == 128
    assert independent_seeds(0, 64)[:3] == independent_seeds(0, 3)


def test_cores_are_counted_within_a_quota(monkeypatch):
    monkeypatch.setattr(loky, "cpu_count", lambda: 37)  # which reads the container's quota
    assert available_cores() == 37
