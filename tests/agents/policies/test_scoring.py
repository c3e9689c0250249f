"""Skipping forced moves and joining a pool's networks change no draw."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from rainbow_agents import load_policy
from rainbow_agents.networks.weights import Network, shipped_file
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.network import NetworkPolicy
from rainbow_agents.policies.scoring import LogitsPolicy
from rainbow_envs import InputError, make_batch
from rainbow_envs.celestial_rainbows.game import SPEC
from rainbow_envs.seating.joining import groups_of
from rainbow_envs.seating.seat_batch import SeatBatch
from rainbow_envs.seating.tables import Tables
from rainbow_envs.seating.wanted import NOWHERE, Columns

MASKS = np.array([[0, 1, 0, 0], [1, 1, 0, 1], [0, 0, 0, 0], [0, 0, 0, 1], [0, 1, 1, 0]], np.int8)
LABEL = Label(SPEC, {"pad_to": 2}, temperature=2)
SEEN = np.arange(5, dtype=np.int8)[:, None].repeat(LABEL.encoding.observation.size, 1)


class Scorer:
    """Looks each row's logits up by its first entry."""

    def __init__(self, logits, memory_size=0):
        self.logits, self.memory_size, self.asked = logits, memory_size, []

    def __call__(self, observations, masks, memory):
        self.asked.append(observations[:, 0].tolist())
        memory += 1
        return self.logits[observations[:, 0]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int64])
def test_every_legal_action_takes_one_draw_in_order(dtype):
    logits = np.random.default_rng(0).normal(0, 2, MASKS.shape).astype(dtype)
    policy, rng = LogitsPolicy(Scorer(logits), LABEL), np.random.default_rng(7)
    policy.seed(7)
    for _ in range(20):
        scores = np.where(MASKS, logits.astype(float), -np.inf)
        scores[MASKS != 0] += 2 * rng.gumbel(size=MASKS.sum())
        assert policy(SEEN, MASKS).tolist() == scores.argmax(1).tolist()


def test_only_a_scorer_that_remembers_is_shown_forced_moves():
    plain, remembering = (Scorer(np.zeros(MASKS.shape), size) for size in (0, 1))
    LogitsPolicy(plain, LABEL)(SEEN, MASKS)
    assert LogitsPolicy(plain, LABEL)(SEEN[:1], MASKS[:1]).tolist() == [1]
    assert plain.asked == [[1, 4]]
    LogitsPolicy(remembering, LABEL)(SEEN, MASKS, memory := np.zeros((5, 1), np.float32))
    assert memory.all()


def test_only_the_legal_logits_must_be_numbers():
    logits = np.where(MASKS, np.arange(4), np.nan)
    assert LogitsPolicy(Scorer(logits), None)(SEEN, MASKS).tolist() == [1, 3, 0, 3, 2]
    for row in ([0, np.nan, 1, 0], [0, -np.inf, -np.inf, 0]):
        logits[4] = row
        with pytest.raises(InputError, match="NaN, or are all -inf"):
            LogitsPolicy(Scorer(logits), None)(SEEN, MASKS)


def test_columns_are_taken_as_indexing_takes_them():
    places, blank = np.array([NOWHERE, 0, 1, 5, NOWHERE, NOWHERE, 0, 2, 3]), np.arange(9)
    rows = np.random.default_rng(0).normal(size=(3, 6))
    wanted = np.where(places == NOWHERE, blank, rows[:, places])
    np.testing.assert_array_equal(Columns(places, blank)(rows), wanted)


def played(seats, steps):
    seen = []
    for _ in range(steps):
        seats.play(seats.action_mask.argmax(1))
        seats.restart(seats.ended)
        seen.append(seats.observation.copy())
    return np.array(seen)


POOL = [f"training-pool/{name}" for name in ("pupil", "steady", "digger", "beginner")]


@pytest.mark.parametrize(
    ("game", "names", "options", "groups"),
    [
        (SPEC.id, [*POOL, "expert", "ppo", "ppo"], {}, [[0, 1, 3, 4], [2], [5, 6]]),
        (SPEC.id, ["teammate", "random", "teammate"], {"history": 8}, [[0, 2], [1]]),
        ("bunny_bop_v1", ["expert", "training-pool/beginner", "greedy"], {}, [[0, 1], [2]]),
    ],
)
def test_a_joined_pool_plays_as_its_members_do_apart(game, names, options, groups, monkeypatch):
    def begun():
        pool = [load_policy(name, game, **options) for name in names]
        assert groups_of(pool) == groups
        seats = SeatBatch(make_batch(game, 24, auto_reset=False, **options), pool)
        seats.reset(3)
        return seats

    joined = begun()
    first = played(joined, 40)
    joined = pickle.loads(pickle.dumps(joined))
    together = np.concatenate([first, played(joined, 40)])
    monkeypatch.setattr(Tables, "join", lambda _: None)
    np.testing.assert_array_equal(together, played(apart := begun(), 80))
    assert joined.tables.decisions.tolist() == apart.tables.decisions.tolist()


def test_networks_that_would_be_prepared_otherwise_are_not_joined():
    class Mine(NetworkPolicy):
        pass

    network = Network.load(shipped_file(SPEC, "training-pool-pupil"))
    changes = [
        {"temperature": 0.5},
        {"temperature": 0},
        {"temperature": 0},
        {"restless": False},
        {"options": network.options | {"memory": False}},
    ]
    pool = [NetworkPolicy(replace(network, **change)) for change in [{}, *changes]]
    pool += [Mine(network), load_policy("held-out/master", SPEC.id, pad_to=8)]
    assert len(groups_of(pool)) == len(pool)
