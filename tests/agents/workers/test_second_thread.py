"""An evaluation that is too short for workers gives our networks a second thread."""

import multiprocessing
import threading

import pytest

from rainbow_agents import evaluate
from rainbow_agents.evaluation import matches, runners
from rainbow_agents.workers import pool
from rainbow_envs import PolicyError

GAME = "celestial-rainbows"


@pytest.fixture
def beside(monkeypatch):
    """On two cores and in chunks of four games: those that another thread played."""
    found = []

    def play(match, chunk):
        assert threading.current_thread() is not threading.main_thread()
        found.append(chunk.start)
        return matches.play_in_any_thread(match, chunk)

    monkeypatch.setattr(pool, "available_cores", lambda: 2)
    monkeypatch.setattr(multiprocessing, "parent_process", lambda: None)
    monkeypatch.setattr(matches, "CHUNK_GAMES", 4)
    monkeypatch.setattr(runners, "play_in_any_thread", play)
    return found


@pytest.mark.parametrize(("least_share", "chunks"), [(-1, [0, 8]), (1e9, [0])])
def test_it_plays_the_same_games_for_as_long_as_it_pays(beside, monkeypatch, least_share, chunks):
    monkeypatch.setattr(runners, "_LEAST_SHARE", least_share)
    table = {"against": ["ppo", "random"], "games": 20, "keep_replays": True, "num_players": 2}
    (alone,) = evaluate(GAME, "expert", workers=1, **table)
    assert not beside
    (paired,) = evaluate(GAME, "expert", **table)
    assert beside == chunks
    assert (paired.mean, paired.ci95) == (alone.mean, alone.ci95)
    assert (paired.best.moves, paired.worst.moves) == (alone.best.moves, alone.worst.moves)


@pytest.mark.parametrize(
    ("policy", "against"),
    [("random", None), ("teammate", None), ("expert", lambda _, masks: masks.argmax(1))],
)
def test_no_other_policy_meets_it(beside, policy, against):
    evaluate(GAME, policy, against=against, games=8, max_cycles=3)
    assert not beside


def test_the_earlier_chunks_failure_is_the_one_reported(beside, monkeypatch):
    def fail(chunk):
        raise PolicyError(f"in deal {chunk.deals[0]}")

    monkeypatch.setattr(matches._Chunk, "play", fail)
    with pytest.raises(PolicyError, match="in deal 0"):
        evaluate(GAME, "expert", games=8)
    assert beside == [0]
