"""`assess`, the batched protocol under analyses, datasets and soft teachers; and `RUN@N`."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL
from helpers.paths import FIXTURES
from rainbow_agents import Assessment, evaluate, load_policy
from rainbow_agents.loading import names_in
from rainbow_agents.networks.weights import SHIPPED, Network, policy_network
from rainbow_envs import Batch, InputError, PolicyError
from rainbow_envs.seating.policy import SeatedPolicy

RUNS = FIXTURES / "0.2.0" / "runs"


def ask(policy, game, method, steps=6, **options):
    """The answer after some random steps, with the masks and the memory that it leaves."""
    batch = Batch(game, 6, seed=3, **options)
    seated = SeatedPolicy(policy, batch)
    step = batch.reset()
    for _ in range(steps):
        step = batch.step(batch.sample_actions())
    seen, masks = (a.reshape(6, -1, a.shape[-1])[:, 0] for a in step[:2])
    seated.seed(1)
    found = getattr(seated, method)(batch, np.arange(6), step.player.astype(int), seen, masks)
    return found, masks, seated.memory


def random_network(path, game, gru=0, **options):
    """An "mlp" with a critic, as a run writes one."""
    batch, rng = Batch(game, 1, **options), np.random.default_rng(0)
    size, actions = batch.encoding.observation.size, batch.encoding.num_actions
    shapes = {"0": (size, 8), "1": (8, actions), "value.0": (size, 8), "value.1": (8, 1)}
    if gru:
        sizes = {"inputs": (8, 3 * gru), "state": (gru, 3 * gru), "features": (gru, 8)}
        shapes |= {f"memory.{name}": shape for name, shape in (sizes | {"value": (gru, 1)}).items()}
    network = policy_network(batch.spec, batch.options)
    network.take_up(
        {f"{name}.weight": rng.normal(0, 0.1, shape) for name, shape in shapes.items()}
        | {f"{name}.bias": np.zeros(shape[1]) for name, shape in shapes.items()}
    )
    network.save(path)
    return str(path)


@pytest.mark.parametrize(
    ("game", "name"),
    [
        *((CELESTIAL, name) for name in ("random", "heuristic", "teammate", "expert@0.2")),
        *((CELESTIAL, name) for name in ("champion", "{expert=1,greedy=1,champion=1}")),
        *((BUNNY_V1, name) for name in ("expert", "expert@0.2", "champion@0.2")),
        (BUNNY, "champion@0.2"),
    ],
)
def test_assessing_acts_and_remembers_as_acting_does(game, name):
    policy = load_policy(name, game)
    actions, _, memory = ask(policy, game, "act")
    found, masks, after = ask(policy, game, "assess")
    assert found.actions.tolist() == actions.tolist()
    assert np.allclose(after, memory, atol=1e-5)
    assert np.allclose(found.probabilities.sum(1), 1)
    assert not found.probabilities[masks == 0].any()
    assert np.isnan(found.values[masks == 0]).all()
    assert (found.probabilities.max(1) == 1).all() == (name == "heuristic")
    assert found.visits.any() == ("champion" in name or "@" in name)


def test_a_networks_probabilities_are_its_softmax_at_any_table(tmp_path):
    path = random_network(tmp_path / "a.safetensors", CELESTIAL, pad_to=6)
    own, masks, _ = ask(load_policy(path, CELESTIAL, pad_to=6), CELESTIAL, "assess", 0, pad_to=6)
    step = Batch(CELESTIAL, 6, seed=3, pad_to=6).reset()
    odds = np.exp(Network.load(path).logits(step.observation)) * masks
    assert np.allclose(own.probabilities, odds / odds.sum(1, keepdims=True), atol=1e-6)
    plain, plain_masks, _ = ask(load_policy(path, CELESTIAL), CELESTIAL, "assess", 0)
    assert np.allclose(plain.probabilities[plain_masks != 0], own.probabilities[masks != 0])


class Offering:
    def __init__(self, **fields):
        self.fields = fields

    def __call__(self, observations, masks):
        return masks.argmax(1)

    def assess(self, observations, masks):
        fields = {name: made(masks) for name, made in self.fields.items()}
        return Assessment(**{"actions": masks.argmax(1)} | fields)


def test_visits_stand_in_for_probabilities_in_the_policys_own_numbers():
    policy = Offering(visits=lambda masks: np.ones(masks.shape))
    policy.wants_observation = {"pad_to": 8}
    found, masks, _ = ask(policy, CELESTIAL, "assess")
    assert np.allclose(found.probabilities, masks / masks.sum(1, keepdims=True))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"probabilities": lambda m: np.full(m.shape, 1 / m.shape[1])}, "mask them before"),
        ({"probabilities": lambda m: m * np.nan}, "negative or not finite"),
        ({"values": lambda m: np.zeros(len(m))}, r"values as numbers of shape \(6, 202\)"),
        ({"values": lambda m: np.full(m.shape, np.inf)}, "infinite value"),
        ({"actions": lambda m: m.argmin(1)}, "illegal move"),
        ({"visits": lambda m: 1 / 0}, r"assess\(\) raised ZeroDivisionError"),
    ],
)
def test_a_faulty_assessment_is_refused(fields, message):
    with pytest.raises(PolicyError, match=message):
        ask(Offering(**fields), CELESTIAL, "assess")


def test_a_wrapper_that_passes_attributes_on_speaks_for_itself():
    class Contrary:
        def __getattr__(self, name):
            return getattr(Offering(), name)

        def __call__(self, observations, masks):
            return masks.shape[1] - 1 - masks[:, ::-1].argmax(1)

    found, masks, _ = ask(Contrary(), BUNNY_V1, "assess")
    assert (found.actions != masks.argmax(1)).all()


# A search over a user's network


@pytest.mark.parametrize(
    ("game", "trained"),
    [
        (CELESTIAL, {"history": 2, "pad_to": 5, "reward": "cards", "gru": 4}),
        (CELESTIAL, {"memory": False}),
        (BUNNY_V1, {"foresight": 3, "history": 2, "pad_to": 8, "gru": 4}),
        (BUNNY, {}),
    ],
)
def test_a_search_reads_what_its_network_would(tmp_path, game, trained):
    path = random_network(tmp_path / "a.safetensors", game, **trained)
    bare, _, remembered = ask(load_policy(path, game), game, "assess")
    search = pickle.loads(pickle.dumps(load_policy(f"{path}@0.2", game)))
    found, _, memory = ask(search, game, "assess")
    assert found.visits.any()
    size = remembered.shape[2]
    own = memory[..., :size] if game == CELESTIAL else memory[..., memory.shape[2] - size :]
    assert np.allclose(own, remembered, atol=1e-6)
    assert remembered.any() == ("gru" in trained)
    if game == CELESTIAL:
        assert np.allclose(found.critic, bare.critic, atol=1e-6)


@pytest.mark.parametrize("game", [CELESTIAL, BUNNY_V1])
def test_a_built_in_search_is_that_of_its_file(game):
    file = SHIPPED / f"{game}-expert.safetensors"
    named, stored = (
        ask(load_policy(f"{n}@0.3", game), game, "assess")[0] for n in ("expert", file)
    )
    np.testing.assert_equal(named, stored)


def test_budgets_follow_runs_patterns_and_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b@1"):
        shutil.copytree(RUNS / "recurrent", f"runs/{name}")
    options = Network.load("runs/a/policy.safetensors").options
    members = [str(Path("runs", name)) for name in ("a@2", "b@1@2")]
    assert names_in("runs/*@2") == names_in("runs@2") == members
    assert list(load_policy("runs/*@2", BUNNY_V1, **options).members) == members
    for name, searches in {"runs/a@1": True, "runs/a@0": False, "runs/b@1": False}.items():
        assert hasattr(load_policy(name, BUNNY_V1, **options), "wants_games") == searches
    bare, searched = evaluate(BUNNY_V1, ["runs/a", "runs/a@0.5"], games=60, workers=1, **options)
    assert searched.policy == "runs/a@0.5"
    assert searched.mean > bare.mean
    with pytest.raises(InputError, match="after @ comes a budget"):
        load_policy("runs/a@lots", BUNNY_V1, **options)


def test_a_search_that_needs_a_critic_refuses_a_network_without_one():
    with pytest.raises(InputError, match=r"cannot search with .*critic, and it has none"):
        load_policy(f"{SHIPPED / 'celestial_rainbows_v0-ppo-4p.safetensors'}@1", CELESTIAL)
