"""`record` loses no game and overwrites no file, whoever else shares its env or its folder."""

import copy
import errno
import multiprocessing
import os
import pickle
import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import gymnasium
import pytest
from pettingzoo.utils.wrappers import FrameSkipParallelV1, MultiEpisodeParallelEnv

from helpers.envs import BUNNY, CELESTIAL, GYMNASIUM_IDS, MODULES, eager_move, snapshot
from helpers.wrappers import saved_games
from rainbow_envs import InputError, Replay, ResetNeededError, record, stack_frames

FLIPS, WAITS = ["flip", "flip"], ["wait", "wait"]


def table(ticks=2):
    return MODULES[BUNNY].parallel_env(2, max_cycles=ticks)


def tick(env, move="flip"):
    return env.step(dict.fromkeys(env.agents, env.encoding.action_from_text(move)))


def play_games(env, seeds):
    for seed in seeds:
        env.reset(seed=seed)
        while env.agents:
            tick(env)


def forking_pool(workers):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("this system cannot fork")
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("pool", [ThreadPoolExecutor, forking_pool], ids=["threads", "processes"])
def test_workers_share_a_folder(pool, tmp_path):
    env = record(table(), tmp_path)
    play_games(env, [100])
    shares = [range(first, 45, 3) for first in range(3)]
    with pool(3) as workers:
        list(workers.map(play_games, [copy.deepcopy(env) for _ in shares], shares))
    assert sorted(saved_games(tmp_path)) == [(seed, [FLIPS] * 2) for seed in [*range(45), 100]]


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_halfway_saves_its_own_whole_game(copier, tmp_path):
    env = record(table(), tmp_path)
    env.reset(seed=0)
    tick(env)
    twin = copier(env)
    tick(twin, "wait")
    tick(env)
    assert saved_games(tmp_path) == [(0, [FLIPS, WAITS]), (0, [FLIPS, FLIPS])]


def test_files_that_are_there_are_left_alone(tmp_path):
    theirs = tmp_path / "game-000001.jsonl"
    theirs.write_bytes(b"mine")
    play_games(record(table(), tmp_path), [0, 1])
    assert theirs.read_bytes() == b"mine"
    theirs.unlink()
    assert [seed for seed, _ in saved_games(tmp_path)] == [0, 1]


def test_several_games_inside_one_step(tmp_path):
    env = record(FrameSkipParallelV1(MultiEpisodeParallelEnv(table(), 3), 6), tmp_path)
    env.reset(seed=0)
    tick(env)
    assert saved_games(tmp_path) == [(seed, [FLIPS] * 2) for seed in range(3)]


def test_two_recorders_on_one_env(tmp_path):
    env = table()
    first, second = (record(env, tmp_path / name) for name in "ab")
    play_games(first, [0])
    play_games(second, [1])
    play_games(record(first, tmp_path / "c"), [2])
    seeds = [[seed for seed, _ in saved_games(tmp_path / name)] for name in "abc"]
    assert seeds == [[0, 2], [1], [2]]


def test_moves_made_behind_its_back_split_the_game_into_sound_parts(tmp_path):
    env = record(table(4), tmp_path)
    env.reset(seed=0)
    for stepped, move in ((env, "flip"), (env.unwrapped, "flip"), (env, "wait"), (env, "flip")):
        tick(stepped, move)
    assert [moves for _, moves in saved_games(tmp_path)] == [[FLIPS], [WAITS, FLIPS]]
    assert snapshot(env.replay.final()) == snapshot(env.unwrapped.game)


@pytest.mark.parametrize("is_mid_move", [False, True])
def test_it_may_join_a_game_in_progress(is_mid_move, tmp_path):
    env, rng = MODULES[CELESTIAL].raw_env(2, max_cycles=9), random.Random(0)
    env.reset(seed=0)
    game, stepped = env.game, env
    while not game.is_over:
        for (action,) in game.actions_for(eager_move(game, rng)):
            stepped.step(action)
            if stepped is env and game.is_mid_move == is_mid_move:
                stepped = record(env, tmp_path)
    assert snapshot(Replay.load(tmp_path / "game-000000.jsonl").final()) == snapshot(game)


def test_a_game_that_could_not_be_saved_is_saved_later(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "no space left")

    env = record(table(), tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        for seed in (0, 1):
            with pytest.raises((OSError, InputError), match="no space left"):
                play_games(env, [seed])
    assert not list(tmp_path.iterdir())
    tick(env)
    env.close()
    assert saved_games(tmp_path) == [(0, [FLIPS] * 2), (1, [FLIPS])]


def test_the_folder_does_not_move_with_the_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = record(table(), "games")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    play_games(env, [0])
    assert len(saved_games(tmp_path / "games")) == 1


def test_bad_arguments_are_refused_before_any_game(tmp_path):
    (tmp_path / "file").touch()
    for folder in (tmp_path / "file", 5):
        with pytest.raises(
            InputError, match=r"cannot save replays in|not the path of a file or a folder"
        ):
            record(table(), folder)
    with pytest.raises(InputError, match="parallel_env"):
        record(gymnasium.make(GYMNASIUM_IDS[BUNNY]))


@pytest.mark.parametrize("wrap", [record, stack_frames])
def test_play_before_reset_is_refused_through_our_wrappers(wrap):
    env = wrap(MODULES[BUNNY].env())
    for call in (env.agent_iter, lambda: env.step(0)):
        with pytest.raises(ResetNeededError):
            call()
