"""`text_env` with policies in the other seats, penalties and a judge."""

import copy
import pickle

import pytest
from pettingzoo.test import api_test, seed_test

from helpers.envs import BUNNY_V1, CELESTIAL
from rainbow_agents import analyze, choose
from rainbow_envs import InputError, PolicyError, ResetNeededError, record, text_env

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of fallbacks, and api_test's

OTHERS = {CELESTIAL: "partners", BUNNY_V1: "opponents"}


def one_seat(game, others="greedy", **settings):
    return text_env(game, 3, cards_per_color=3, **{OTHERS[game]: others}, **settings)


def play(env, reply=lambda env: str(choose("greedy", env.game, env.seat))):
    """To the end. It gives each reward."""
    rewards = []
    for _ in env.agent_iter():
        _, reward, terminated, truncated, _ = env.last()
        rewards.append(reward)
        env.step(None if terminated or truncated else reply(env.unwrapped))
    return rewards


@pytest.mark.parametrize("game", OTHERS)
def test_pettingzoos_contract(game):
    settings = {"seat": 1, "max_cycles": 3, "refusal_penalty": 0.1}
    api_test(one_seat(game, ["random", "greedy"], **settings), num_cycles=30)
    seed_test(lambda: one_seat(game, "random", **settings), num_cycles=30)


@pytest.mark.parametrize("game", OTHERS)
def test_the_others_play_their_policy_and_the_agent_gets_the_whole_return(game):
    env = record(one_seat(game, seat=2))
    env.reset(seed=4)
    assert env.possible_agents == env.agents == ["player_2"]
    assert "You are player 2" in env.last()[0]
    earned, table = sum(play(env)), env.replay.start.clone()
    for move in env.replay.moves:
        table.play(choose("greedy", table))
        assert table.last_move == move
    assert table.is_over
    assert earned == (table.scores[2] or (0 if table.spec.cooperative else -0.5))


def test_each_seat_draws_from_a_pool_for_a_whole_game():
    env, seen = (
        one_seat(BUNNY_V1, [lambda _, masks: 0 * masks[:, 0], lambda _, masks: masks[:, 1]]),
        set(),
    )
    for seed in range(12):
        env.reset(seed=seed)
        ticks = {tuple(env.step("wait") or env.game.last_move[1:]) for _ in range(3)}
        assert len(ticks) == 1
        seen |= ticks
    assert len(seen) == 4


def test_a_copy_goes_on_alike_beside_partners_that_remember():
    env = text_env(CELESTIAL, 2, partners="teammate", history=0, max_cycles=6)
    env.reset(seed=0)
    env.step("Move: 1")
    copies = env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    for each in copies:
        play(each)
    assert copies[0].game.to_dict() == copies[1].game.to_dict() == copies[2].game.to_dict()


def test_a_failing_partner_ends_the_episode():
    env = one_seat(BUNNY_V1, lambda observations, masks: 1 / 0)
    env.reset(seed=0)
    with pytest.raises(PolicyError, match="ZeroDivisionError"):
        env.step("flip")
    with pytest.raises(ResetNeededError):
        env.step("flip")


@pytest.mark.parametrize("others", [{}, {"seat": 0}])
@pytest.mark.parametrize("game", OTHERS)
def test_each_refused_reply_costs_its_author_the_penalty(game, others):
    returns = []
    for penalty in (0, 0.25):
        env = text_env(game, 2, refusal_penalty=penalty, max_cycles=3, **others)
        env.reset(seed=0)
        returns.append(sum(play(env, lambda env: "uh")))
    assert returns[0] - returns[1] == 0.25 * env.replies.unreadable > 0


@pytest.mark.parametrize("others", [{}, {"seat": 0}])
@pytest.mark.parametrize("weight", [0, 2])
def test_the_regret_is_the_judges_best_value_less_that_of_the_move(weight, others):
    env = text_env(CELESTIAL, 2, judge="champion", regret_penalty=weight, **others)
    env.reset(seed=3)
    assert env.last()[4]["regret"] == 0
    best, *_, worst = analyze("champion", env.game)
    for reply, regret in {best.move: 0, "uh": 0, worst.move: best.value - worst.value}.items():
        env.reset(seed=3)
        env.step(str(reply))
        assert env.infos["player_0"]["regret"] == pytest.approx(regret)
        assert env.rewards["player_0"] == pytest.approx(-weight * regret)
    assert regret > 0.05


def test_a_copy_keeps_its_judge():
    env = text_env(CELESTIAL, 2, judge="champion", seat=0)
    env.reset(seed=3)
    worst = analyze("champion", env.game)[-1]
    regrets = set()
    for each in copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env:
        each.step(str(worst.move))
        regrets.add(each.infos["player_0"]["regret"])
    assert len(regrets) == 1
    assert regrets.pop() > 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"opponents": "greedy"}, "given as partners="),
        ({"seat": 4}, "seat"),
        ({"refusal_penalty": -1}, "refusal_penalty"),
        ({"refusal_penalty": 1, "on_illegal": "raise"}, "drop refusal_penalty"),
        ({"regret_penalty": 1}, "needs a judge"),
        ({"judge": "greedy"}, "greedy gives no values"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        text_env(CELESTIAL, **settings)
