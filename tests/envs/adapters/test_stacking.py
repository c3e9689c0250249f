"""Stacked frames hold an agent's own past, and the mask stays the present one."""

import copy

import gymnasium
import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test
from pettingzoo.utils.wrappers import DtypeObservationV1, RescaleObservationV1

from helpers.envs import BUNNY, CELESTIAL, GYMNASIUM_IDS, MODULES, any_legal
from helpers.wrappers import without_mask
from rainbow_envs import IllegalMoveError, InputError, stack_frames

both_games = pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY])


def check(stacked, plain, past):
    frames = [np.zeros_like(plain["observation"])] * 2 + [*past, plain["observation"]]
    assert stacked["observation"].tolist() == np.concatenate(frames[-3:]).tolist()
    assert stacked["action_mask"].tolist() == plain["action_mask"].tolist()
    past.append(plain["observation"])


@both_games
def test_aec_frames_are_what_the_agent_saw_when_it_acted(game_id):
    plain, rng = MODULES[game_id].raw_env(2, max_cycles=12), np.random.default_rng(0)
    env = stack_frames(MODULES[game_id].raw_env(2, max_cycles=12), 3)
    for seed in (0, 1):
        env.reset(seed=seed)
        plain.reset(seed=seed)
        past = {agent: [] for agent in env.agents}
        for agent in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            assert env.observation_space(agent).contains(seen)
            check(seen, plain.observe(agent), past[agent])
            if not (is_over := terminated or truncated):
                with pytest.raises(IllegalMoveError):
                    env.step(int(seen["action_mask"].argmin()))
            action = None if is_over else any_legal(seen["action_mask"], rng)
            env.step(action)
            plain.step(action)
        assert len(past["player_1"]) > 3


@both_games
def test_parallel_frames_are_the_last_steps(game_id):
    plain, rng = MODULES[game_id].parallel_env(2, max_cycles=12), np.random.default_rng(0)
    env = stack_frames(copy.deepcopy(plain), 3)
    for seed in (0, 1):
        (stacked, _), (seen, _) = env.reset(seed=seed), plain.reset(seed=seed)
        past = {agent: [] for agent in env.agents}
        while env.agents:
            for agent in seen:
                check(stacked[agent], seen[agent], past[agent])
                stacked[agent]["observation"][:] = 0  # the caller's to edit
            actions = {agent: any_legal(seen[agent]["action_mask"], rng) for agent in seen}
            stacked, seen = env.step(actions)[0], plain.step(actions)[0]
        assert len(past["player_1"]) > 3


@both_games
@pytest.mark.filterwarnings("ignore")
def test_stacked_envs_conform(game_id):
    api_test(stack_frames(MODULES[game_id].env(2)), num_cycles=50)
    parallel_api_test(stack_frames(MODULES[game_id].parallel_env(2)), num_cycles=50)


def test_the_space_covers_negative_values_from_a_wrapper_beneath():
    env = DtypeObservationV1(without_mask(MODULES[BUNNY].env()), np.float32)
    space = stack_frames(RescaleObservationV1(env, -2, -1), 2).observation_space("player_0")
    assert (set(space.low), set(space.high), space.dtype) == ({-2}, {0}, np.float32)


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="stacks an array"):
        stack_frames(pettingzoo.make("aec", "classic/rps-v2"))
    with pytest.raises(InputError, match="frames"):
        stack_frames(MODULES[BUNNY].env(), 0)
    with pytest.raises(InputError, match="FrameStackObservation"):
        stack_frames(gymnasium.make(GYMNASIUM_IDS[BUNNY], opponents="random"))
