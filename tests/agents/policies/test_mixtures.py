"""Each seat draws one member of a mixture for a whole game."""

import pickle
from collections import Counter
from unittest import mock

import gymnasium
import numpy as np
import pytest

from helpers.cli import refusal
from helpers.envs import BUNNY_V1, CELESTIAL
from rainbow_agents import evaluate, load_policy, mixture
from rainbow_agents.policies.scripted import ScriptedPolicy
from rainbow_envs import InputError, make_batch
from rainbow_envs.seating.policy import SeatedPolicy
from rainbow_envs.seating.tables import Tables

SHORT = {"num_players": 2, "max_cycles": 6, "reward": "cards"}


class Counting:
    """It notes the memory that it is given, and then adds its own number to it."""

    def __init__(self, number, memory_size):
        self.number, self.memory_size, self.given = number, memory_size, []

    def __call__(self, observations, masks, memory):
        self.given.append(memory.copy())
        memory += self.number
        return masks.argmax(axis=1)


def test_a_seat_keeps_its_member_and_that_members_memory():
    often, seldom = Counting(1, 2), Counting(100, 5)
    batch = make_batch(BUNNY_V1, 500, seed=0, num_players=2)
    tables, step = Tables(batch, [mixture({often: 3, seldom: 1})]), batch.reset()
    tables.seed(0)
    for _ in range(3):
        step = batch.step(tables.choose(step, np.ones(500, bool)))
    rows = len(often.given[0])
    assert 700 < rows < 800
    for member, count in (often, rows), (seldom, 1000 - rows):
        for turn, memory in enumerate(member.given):
            assert memory.shape == (count, member.memory_size)
            assert (memory == turn * member.number).all()
    tables.forget(np.arange(500))
    tables.choose(step, np.ones(500, bool))
    assert len(often.given[-1]) != rows
    assert not often.given[-1].any()


def test_only_a_searching_member_drops_its_plan():
    search, other = Counting(1, 1), Counting(5, 1)
    search.wants_games = True
    batch, games = make_batch(CELESTIAL, 20, seed=0), np.arange(20)
    seated, step = SeatedPolicy(mixture({search: 1, other: 1}), batch), batch.reset()
    seated.seed(0)
    seated.act(batch, games, step.player, step.observation, step.action_mask)
    seated.drop_plans(games, step.player)
    assert set(map(tuple, seated.memory[games, step.player])) == {(1, 0), (2, 5)}


def from_views(views, masks):
    return [
        mask.nonzero()[0][-len(view.history) // 2] for view, mask in zip(views, masks, strict=True)
    ]


from_views.wants_views, from_views.wants_history = True, 2


@pytest.mark.parametrize(
    "member",
    ["training-pool/mimic", "champion@0", from_views],
    ids=lambda member: getattr(member, "__name__", member),
)
def test_a_member_plays_as_it_does_alone(member):
    policies = {"alone": member, "mixed": mixture({member: 1, "random": 0})}
    found = evaluate(CELESTIAL, policies, games=16, workers=1, keep_replays=True, **SHORT)
    assert found[0].scores.tolist() == found[1].scores.tolist()
    assert found[0].best.moves == found[1].best.moves


def test_workers_pickles_and_the_text_form_play_alike():
    weights = {"random": 1, "teammate": 2}  # which has padding, a history and a memory
    copy = pickle.loads(pickle.dumps(load_policy(mixture(weights), CELESTIAL, **SHORT)))
    assert (copy.given, copy.weights) == (weights, {"random": 1 / 3, "teammate": 2 / 3})
    policies = [mixture(weights), "{random=1, teammate=2}", copy]
    here = evaluate(CELESTIAL, policies, games=501, workers=1, **SHORT)
    there = evaluate(CELESTIAL, policies[0], games=501, workers=2, **SHORT)
    assert here[0].policy == "{random=1,teammate=2}"
    assert here[0].scores.any()
    assert all(np.array_equal(result.scores, here[0].scores) for result in here + there)


def test_a_pool_or_a_mixture_within_shares_its_weight():
    loaded = load_policy({"greedy": 1, "training-pool": 2, "{random=3,greedy=1}": 1}, BUNNY_V1)
    assert loaded.weights["training-pool/racer"] == pytest.approx(2 / 4 / 8)
    assert loaded.weights["random"] == pytest.approx(3 / 16)
    assert sum(loaded.weights.values()) == pytest.approx(1)


def test_a_member_that_cheats_marks_the_mixture():
    assert load_policy({"oracle": 1, "greedy": 9}, CELESTIAL).cheats
    assert not load_policy({"oracle": 0, "greedy": 9}, CELESTIAL).cheats


def test_it_can_be_called_once_it_is_loaded():
    rows = make_batch(CELESTIAL, 4, seed=0).reset()[:2]
    memory, greedy = np.zeros((4, 1), np.float32), load_policy("greedy", CELESTIAL)
    assert np.array_equal(mixture({greedy: 1})(*rows, memory), greedy(*rows))
    with pytest.raises(InputError, match="greedy is not loaded"):
        mixture({"greedy": 1})(*rows, memory)
    with pytest.raises(InputError, match="pass it a third argument"):
        mixture({greedy: 1})(*rows)


@pytest.mark.parametrize(
    ("others", "shares"),
    [
        ({"greedy": 3, "heuristic": 1}, [0.75, 0.25]),
        ("{greedy=1,heuristic=3}", [0.25, 0.75]),
        (["greedy", mixture({"greedy": 1, "heuristic": 1})], [0.5, 0.25, 0.25]),
    ],
)
def test_the_other_seats_are_drawn_by_weight_and_play_inside_the_kernel(others, shares):
    envs = gymnasium.make_vec("rainbow/BunnyBop-v1", 1000, opponents=others)
    with mock.patch.object(ScriptedPolicy, "__call__", side_effect=AssertionError("called")):
        envs.reset(seed=0)
        envs.step(np.zeros(1000, int))
    counts = Counter(envs.unwrapped._seats.seats.tables.seating.ravel())
    assert [counts[index] / 3000 for index in range(len(shares))] == pytest.approx(shares, abs=0.03)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{greedy=-1,random=2}", "the weight of greedy must be a finite number, 0 or more, not -1"),
        ("{greedy=nan}", "the weight of greedy must be"),
        ("{greedy=1e999}", "the weight of greedy must be"),
        ("{greedy=true}", "the weight of greedy must be"),
        ("{greedy=0}", "weights are all 0"),
        ("{}", "takes policies to weights"),
        ("{greedy,random}", "as in {a=3,b=1}"),
        ("{gredy=1}", "did you mean 'greedy'"),
    ],
)
def test_bad_weights_get_one_line(text, message):
    assert message in refusal("evaluate", BUNNY_V1, text)


def test_a_nan_is_no_weight():
    with pytest.raises(InputError, match="the weight of greedy"):
        mixture({"greedy": float("nan")})
