"""A policy that declares its observation gets what a table with those options would give it."""

import gymnasium
import numpy as np
import pytest

from helpers.envs import BUNNY_V1, CELESTIAL, variant_id
from rainbow_agents import evaluate, load_policy
from rainbow_envs import InputError, PolicyError

WANTED = [
    ({}, {"history": 5, "pad_to": 8}),
    ({"history": 2, "pad_to": 6}, {"history": 0, "pad_to": None, "memory": False}),
    ({"memory": False, "pad_to": 4}, {"history": 32, "memory": True}),
]


class Diarist:
    """Its choice depends on every entry that it is shown."""

    def __init__(self, wanted=None):
        self.wants_observation, self.diary = wanted, []

    def __call__(self, observations, masks):
        self.diary.append((observations.copy(), masks.copy()))
        dice = observations @ np.arange(observations.shape[1])
        return (masks.cumsum(axis=1) > (dice % masks.sum(axis=1))[:, None]).argmax(axis=1)


@pytest.mark.parametrize("game", [CELESTIAL, BUNNY_V1])
@pytest.mark.parametrize(("table", "wanted"), WANTED, ids=variant_id)
def test_an_evaluation_shows_what_was_declared(game, table, wanted):
    guest, native = Diarist(wanted), Diarist()
    settings = {"against": "greedy", "games": 18, "workers": 1, "num_players": 3, "max_cycles": 200}
    evaluate(game, guest, **settings, **table)
    evaluate(game, native, **settings, **table | wanted)
    assert len(guest.diary) > 20
    np.testing.assert_equal(guest.diary, native.diary)


@pytest.mark.parametrize(
    ("env_id", "others"),
    [("rainbow/CelestialRainbows-v0", "partners"), ("rainbow/BunnyBop-v1", "opponents")],
)
def test_the_other_seats_of_an_env_are_shown_what_they_declare(env_id, others):
    wanted = {"history": 4, "pad_to": 5}
    guest, native = Diarist(wanted), Diarist()
    for policy, options in ((guest, {}), (native, wanted)):
        env = gymnasium.make(env_id, **{others: policy}, **options).unwrapped
        for seed in (0, None):
            observation, _ = env.reset(seed=seed)
            for _ in range(3):
                env.step(env.action_masks().argmax())
        assert env.observation_space.contains(observation)
    np.testing.assert_equal(guest.diary, native.diary)


@pytest.mark.parametrize(
    ("wanted", "message"),
    [({"hand_size": 3}, "hand_size"), ({"pad_to": 3}, "cannot be met here: pad_to"), (8, "8")],
)
def test_a_declaration_that_cannot_be_met_is_refused(wanted, message):
    with pytest.raises(InputError, match=message):
        evaluate(CELESTIAL, Diarist(wanted), games=1)


def test_an_action_for_an_absent_seat_is_explained():
    def absent(observations, masks):
        return np.full(len(masks), 32 + 8 * 8)

    absent.wants_observation = {"pad_to": 8}
    with pytest.raises(PolicyError, match="a seat or a place that this table lacks"):
        evaluate(CELESTIAL, absent, games=1)


def test_a_reader_of_history_that_is_called_without_it_says_so():
    policy = load_policy("training-pool/hinter", CELESTIAL)
    observation = gymnasium.make("rainbow/CelestialRainbows-v0").reset(seed=0)[0]
    with pytest.raises(InputError, match="a history of at least 8"):
        policy(np.atleast_2d(observation), np.ones((1, 202)))
