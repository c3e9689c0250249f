"""PettingZoo's own checks, and the faults that users have reported in similar libraries."""

import random

import numpy as np
import pettingzoo
import pytest
from pettingzoo import test as conformance

from helpers.envs import (
    BUNNY,
    CELESTIAL,
    MODULES,
    any_legal,
    bunny_position,
    celestial_position,
    snapshot,
)
from rainbow_envs import IllegalMoveError, IllegalMoveWarning, InputError, ResetNeededError

every_game = pytest.mark.parametrize("game_id", MODULES)
LAST_CARD = celestial_position("violet green / blue blue", "green green / red red", built=48)
MUST_BUILD = celestial_position("red green / blue blue", "green green / red red")
RACE = bunny_position("blue / red", "red /", "blue / red")


@pytest.mark.filterwarnings("ignore::UserWarning")  # the checkers ignore masks, and offer advice
class TestConformance:
    @every_game
    @pytest.mark.parametrize("players", range(2, 9))
    def test_api_and_seeds(self, game_id, players):
        module = MODULES[game_id]
        conformance.api_test(module.env(players, max_cycles=12), num_cycles=100)
        conformance.parallel_api_test(module.parallel_env(players), num_cycles=50)
        conformance.seed_test(lambda: module.env(players), num_cycles=50)
        conformance.parallel_seed_test(lambda: module.parallel_env(players), num_cycles=50)

    @every_game
    def test_state(self, game_id):
        conformance.state_test(MODULES[game_id].env(), MODULES[game_id].parallel_env())

    def test_max_cycles(self):
        conformance.max_cycles_test(MODULES[BUNNY])


@every_game
@pytest.mark.parametrize(
    ("api", "base"), [("aec", pettingzoo.AECEnv), ("parallel", pettingzoo.ParallelEnv)]
)
def test_the_registry(game_id, api, base):
    env = pettingzoo.make(api, f"rainbow/{game_id.replace('_v0', '-v0')}", num_players=3)
    assert isinstance(env, base)
    assert env.possible_agents == ["player_0", "player_1", "player_2"]


def play_aec(env, rng):
    """Each agent's summed `last()` rewards, and its `last()` calls after the end."""
    returns, endings = dict.fromkeys(env.agents, 0.0), {agent: [] for agent in env.agents}
    for agent in env.agent_iter():
        seen, reward, terminated, truncated, info = env.last()
        assert seen["action_mask"].dtype == np.int8
        assert env.observation_space(agent).contains(seen)
        assert (type(terminated), type(truncated), type(reward)) == (bool, bool, float)
        assert {key: type(value) for key, value in info.items()} == {
            "score": int,
            "illegal_move": bool,
        }
        returns[agent] += reward
        if terminated or truncated:
            endings[agent].append((terminated, truncated, info["score"]))
        env.step(None if endings[agent] else any_legal(seen["action_mask"], rng))
    return returns, endings


@pytest.mark.parametrize("reward", ["rainbows", "cards"])
def test_celestial_rewards_from_other_turns_reach_every_seat(reward):
    env, scores = MODULES[CELESTIAL].raw_env(4, reward=reward), []
    for seed in range(6):
        env.reset(seed=seed)
        returns, endings = play_aec(env, random.Random(seed))
        view = env.unwrapped.game.view(0)
        earned = view.built / 7 if reward == "cards" else view.score
        assert list(returns.values()) == pytest.approx([earned] * 4)
        assert list(endings.values()) == [[(True, False, view.score)]] * 4
        scores.append(view.score)
    assert max(scores) > 0


def test_a_seat_that_never_moved_is_paid():
    env = MODULES[CELESTIAL].raw_env(2)
    env.reset(options={"position": LAST_CARD})
    assert play_aec(env, random.Random(0))[0] == {"player_0": 1, "player_1": 1}


@pytest.mark.parametrize("reward", ["win", "cards"])
def test_bunny_returns_are_each_seats_own(reward):
    env = MODULES[BUNNY].raw_env(3, cards_per_color=1, reward=reward)
    env.reset(seed=0)
    returns, endings = play_aec(env, random.Random(0))
    game = env.unwrapped.game
    shed = [7 - len(player.pile) - len(player.deck) for player in game.view(0).players]
    for seat, agent in enumerate(env.possible_agents):
        shaping = (shed[seat] - (sum(shed) - shed[seat]) / 2) / 7 if reward == "cards" else 0
        assert returns[agent] == pytest.approx((1 if seat == game.winner else -0.5) + shaping)
        assert endings[agent] == [(True, False, seat == game.winner)]


@every_game
def test_truncation_is_not_termination(game_id):
    env = MODULES[game_id].raw_env(2, max_cycles=1)
    env.reset(seed=0)
    assert list(play_aec(env, random.Random(0))[1].values()) == [[(False, True, 0)]] * 2


def test_a_reset_halfway_through_the_final_steps_restores_every_seat():
    env = MODULES[CELESTIAL].raw_env(2)
    env.reset(options={"position": LAST_CARD})
    env.step(env.encoding.action_from_text("build up+0:next+0"))
    env.step(None)
    env.reset(seed=0)
    assert (env.agents, env.last()[1:4]) == (env.possible_agents, (0, False, False))
    assert [len(ends) for ends in play_aec(env, random.Random(0))[1].values()] == [1, 1]


@every_game
def test_aec_and_parallel_play_the_same_game(game_id):
    aec, parallel = (
        make(3, max_cycles=60) for make in (MODULES[game_id].raw_env, MODULES[game_id].parallel_env)
    )
    aec.reset(seed=0)
    (seen, infos), rng = parallel.reset(seed=0), random.Random(0)
    while parallel.agents:
        assert all(seen[agent]["action_mask"].any() for agent in parallel.agents)
        actions = {agent: any_legal(seen[agent]["action_mask"], rng) for agent in parallel.agents}
        for agent in [agent for agent in actions if infos[agent]["active"]]:
            assert aec.agent_selection == agent
            np.testing.assert_equal(aec.observe(agent), seen[agent])
            aec.step(actions[agent])
        seen, rewards, terminations, truncations, infos = parallel.step(actions)
        assert (aec.rewards, aec.terminations, aec.truncations) == (
            rewards,
            terminations,
            truncations,
        )
        assert set(infos["player_0"]) == {"score", "illegal_move", "active"}
    assert snapshot(aec.unwrapped.game) == snapshot(parallel.unwrapped.game)


def test_a_choice_in_a_tick_is_hidden_from_later_seats():
    seen = []
    for action in (0, 1):
        env = MODULES[BUNNY].env(3)
        env.reset(seed=0)
        env.step(action)
        seen.append((env.last(), env.state()))
    np.testing.assert_equal(*seen)


@every_game
def test_seeds_belong_to_each_env(game_id):
    first, second = MODULES[game_id].env(), MODULES[game_id].env()
    deals = []
    for seed in (0, None, None):
        first.reset(seed=seed)
        random.seed(len(deals))
        np.random.seed(len(deals))
        MODULES[game_id].env().reset()
        second.reset(seed=seed)
        assert snapshot(first.unwrapped.game) == snapshot(second.unwrapped.game)
        deals.append(first.state().tobytes())
    assert deals[0] == MODULES[game_id].Game(seed=0).state().tobytes()
    assert len(set(deals)) == 3


class TestPositions:
    def test_left_out_options_are_the_envs_and_keys_ignore_case(self):
        env = MODULES[CELESTIAL].env(2, reward="cards")
        env.reset(options={"position": {key.title(): value for key, value in LAST_CARD.items()}})
        assert (env.unwrapped.game.score, env.unwrapped.game.options.reward) == (6, "cards")

    @pytest.mark.parametrize(
        ("players", "position", "cause"),
        [
            (3, LAST_CARD, "num_players=2, and this environment 3"),
            (2, LAST_CARD | {"built": 49}, "the game is over"),
            (2, RACE, "a position of bunny_bop_v0"),
            (2, "start.json", "must be a table"),
        ],
    )
    def test_a_refused_position_leaves_the_game(self, players, position, cause):
        env = MODULES[CELESTIAL].env(players)
        env.reset(seed=0)
        with pytest.raises(InputError, match=cause):
            env.reset(options={"position": position})
        assert snapshot(env.unwrapped.game) == snapshot(MODULES[CELESTIAL].Game(players, seed=0))


class TestIllegalActions:
    def test_celestial_ends_with_a_penalty_for_the_offender(self):
        env = MODULES[CELESTIAL].env(2)
        env.reset(options={"position": MUST_BUILD})
        with pytest.warns(IllegalMoveWarning, match="you must build your face-up red"):
            env.step(env.encoding.action_from_text("end"))
        assert [info["illegal_move"] for info in env.infos.values()] == [True, False]
        assert play_aec(env, None)[0] == {"player_0": -1, "player_1": 0}

    def test_bunny_counts_it_as_wait(self):
        env = MODULES[BUNNY].parallel_env(3)
        env.reset(options={"position": RACE})
        with pytest.warns(IllegalMoveWarning, match="counts as wait"):
            infos = env.step({"player_0": 2, "player_1": 0, "player_2": 3})[4]
        assert env.unwrapped.game.last_move == ["wait", "flip", "wait"]
        assert [info["illegal_move"] for info in infos.values()] == [True, False, True]
        assert not env.step(dict.fromkeys(env.agents, 1))[4]["player_0"]["illegal_move"]

    def test_a_strict_env_lets_the_seat_choose_again(self):
        env = MODULES[BUNNY].raw_env(3)
        env.reset(options={"position": RACE})
        for agent, action in zip(env.possible_agents, (1, 2, 1), strict=True):
            with pytest.raises(IllegalMoveError, match="stack0 has not been started"):
                env.step(3)
            assert env.agent_selection == agent
            env.step(action)
        assert env.unwrapped.game.winner == 1

    @pytest.mark.parametrize(
        "actions",
        [{}, {"player_0": 0}, {"player_0": 0, "player_1": None}, [0, 0], None, {"nobody": 0}],
    )
    def test_parallel_needs_an_action_from_every_actor(self, actions):
        env = MODULES[BUNNY].parallel_env(2)
        env.reset(seed=0)
        with pytest.raises((IllegalMoveError, InputError)):
            env.step(actions)
        assert env.unwrapped.game.view(0).tick == 0


@every_game
def test_steps_before_reset_and_after_the_end(game_id):
    aec, parallel = (
        MODULES[game_id].env(2, max_cycles=1),
        MODULES[game_id].parallel_env(2, max_cycles=1),
    )
    for call in (
        aec.last,
        aec.state,
        aec.agent_iter,
        parallel.state,
        lambda: aec.observe("player_0"),
    ):
        with pytest.raises(ResetNeededError):
            call()
    for _ in range(2):
        with pytest.raises(ResetNeededError):
            aec.step(0)
        with pytest.raises(ResetNeededError):
            parallel.step({})
        aec.reset(seed=0)
        play_aec(aec, rng := random.Random(0))
        seen, _ = parallel.reset(seed=0)
        while parallel.agents:
            seen, *_ = parallel.step({a: any_legal(seen[a]["action_mask"], rng) for a in seen})


def test_masked_sampling_is_uniform_over_legal_actions():
    space = MODULES[BUNNY].env().action_space("player_0")
    space.seed(0)
    mask = np.array([0, 1, 0, 1, 0, 1], np.int8)
    counts = np.bincount([space.sample(mask) for _ in range(3000)], minlength=6)
    np.testing.assert_allclose(counts, 1000 * mask.astype(int), rtol=0.1)
