"""The quick forward passes for play, held to those that train and export."""

import inspect
import pickle
from dataclasses import replace

import numpy as np
import pytest

from rainbow_agents.celestial_rainbows import restlessness, sparse_table
from rainbow_agents.celestial_rainbows.table_network import Shape, table
from rainbow_agents.networks import repeats, sparse
from rainbow_agents.networks.architectures import NUMPY, body_of, recall
from rainbow_agents.networks.sparse import RELU, Layer
from rainbow_agents.networks.weights import SHIPPED, Network
from rainbow_agents.policies import choices
from rainbow_agents.policies.label import Label
from rainbow_envs import InputError, make_batch
from rainbow_envs.jit import vectors
from rainbow_envs.jit.fingerprint import fingerprint

CELESTIAL = "celestial_rainbows_v0"


def shipped(name):
    return Network.load(SHIPPED / f"{name}.safetensors")


def rows_for(network, players=None):
    """From random play, in which every kind of action comes up."""
    options = Label.of(network).options.to_dict()
    options["num_players"] = players or options["num_players"]
    batch = make_batch(network.game, 10, seed=1, **options)
    steps = [batch.reset()]
    steps += [batch.step(batch.sample_actions()) for _ in range(150)]
    seen = np.concatenate([step.observation for step in steps])
    masks = np.concatenate([step.action_mask for step in steps])
    return seen.reshape(-1, seen.shape[-1]), masks.reshape(-1, masks.shape[-1])


def random_table(players, width, hidden):
    """With biases that ours lack, and sizes that fill no vector."""
    encoding = (batch := make_batch(CELESTIAL, 1, num_players=players)).encoding
    shape, size = Shape.of(encoding.num_actions), encoding.observation.size
    layers = {
        "columns": (shape.seen_rows, width),
        "trunk.0": (size + width, hidden),
        "context": (hidden, width + 3),
        "columns_again": (width, width + 3),
        "column_logits": (width + 3, shape.action_rows),
        "logits": (hidden, encoding.num_actions),
    }
    shapes = {"scale": size, "colors": (8, 1, width)}
    for name, sizes in layers.items():
        shapes |= {f"{name}.weight": sizes, f"{name}.bias": sizes[1]}
    rng = np.random.default_rng(0)
    parts = {name: rng.normal(0, 0.2, each).astype(np.float32) for name, each in shapes.items()}
    options = batch.options.to_dict()
    return Network([], "policy", CELESTIAL, options, [], architecture="table", parts=parts)


def assert_plays_as_written(network, seen, masks):
    shape = len(seen), network.memory_size
    memory = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    wanted = network.logits(seen, wanted_memory := memory.copy())
    logits, _ = network.logits_and_values(seen, masks, memory)
    assert not np.array_equal(logits, wanted)  # or else it took the slow way
    np.testing.assert_allclose(logits[masks != 0], wanted[masks != 0], rtol=1e-4, atol=2e-4)
    np.testing.assert_allclose(memory, wanted_memory, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "players"),
    [
        (f"{CELESTIAL}-expert", 2),
        (f"{CELESTIAL}-expert", 8),
        (f"{CELESTIAL}-teammate", 3),
        (f"{CELESTIAL}-ppo-2p", 2),
        ("bunny_bop_v1-expert", 3),
        ("bunny_bop_v1-training-pool-pupil", 4),
    ],
)
def test_each_architecture_gives_the_logits_of_its_forward_pass(name, players):
    network = shipped(name)
    assert_plays_as_written(network, *rows_for(network, players))


@pytest.mark.parametrize(("players", "width", "hidden"), [(2, 5, 7), (5, 70, 90)])
def test_a_table_network_may_have_any_sizes(players, width, hidden):
    network = random_table(players, width, hidden)
    seen, masks = rows_for(network)
    kinds = make_batch(CELESTIAL, 1, num_players=players).encoding.actions.decode(masks)
    assert all(kinds[kind].any() for kind in ("last_resort", "karma", "swap", "partner", "build"))
    assert_plays_as_written(network, seen, masks)
    assert network.logits_and_values(seen, masks)[1] is None


def test_the_value_counts_what_a_memory_adds():
    network = shipped(f"{CELESTIAL}-teammate")
    seen, masks = rows_for(network)
    parts, state = network.parts, np.zeros((len(seen), network.memory_size), np.float32)
    body = body_of(parts, lambda features: recall(parts, features, 0 * state, NUMPY)[0])
    values = network.logits_and_values(seen, masks, state)[1]
    features = table(body, seen.astype(np.float32))[1]
    wanted = body.layer("value", features) + body.layer("memory.value", state)
    np.testing.assert_allclose(values, wanted[:, 0], atol=1e-4)


def test_a_row_gives_the_same_bits_in_any_batch():
    network = shipped(f"{CELESTIAL}-expert")
    seen, masks = rows_for(network, 4)
    together = network.logits_and_values(seen, masks)
    for rows in (slice(700, 701), slice(None, None, -7)):
        for part, whole in zip(
            network.logits_and_values(seen[rows], masks[rows]), together, strict=True
        ):
            np.testing.assert_array_equal(part, whole[rows])


def test_new_weights_take_effect_and_a_pickle_holds_them_once():
    network, other = (shipped(f"{CELESTIAL}-training-pool-{name}") for name in ("pupil", "steady"))
    seen, masks = rows_for(network)
    size = len(pickle.dumps(network))
    network.logits_and_values(seen, masks)
    assert len(pickle.dumps(network)) == size
    network.take_up(other.tensors())
    np.testing.assert_array_equal(*(n.logits_and_values(seen, masks)[0] for n in (network, other)))


def test_tanh_and_fractions_take_the_slow_way():
    network = shipped(f"{CELESTIAL}-ppo-2p")
    seen, masks = rows_for(network)
    for each, rows in ((replace(network, activation="tanh"), seen), (network, seen / 3)):
        np.testing.assert_array_equal(each.logits_and_values(rows, masks)[0], each.logits(rows))


def test_arrays_of_other_sizes_never_reach_a_kernel():
    for name in ("expert", "ppo-2p"):
        network = shipped(f"{CELESTIAL}-{name}")
        seen, masks = rows_for(network)
        with pytest.raises(InputError, match=str(seen.shape[1])):
            network.logits_and_values(seen[:, 1:], masks)
    network = shipped(f"{CELESTIAL}-expert")
    seen, masks = rows_for(network)
    for wrong in (masks[:, 1:], masks[1:]):
        with pytest.raises(InputError, match="masks"):
            network.logits_and_values(seen, wrong)


@pytest.mark.parametrize("outputs", [1, 16, 17, 48, 64, 267])
def test_a_layer_is_a_product(outputs):
    rng = np.random.default_rng(outputs)
    weight, bias = rng.normal(size=(21, outputs)), rng.normal(size=outputs)
    values = rng.normal(size=(70, 21)) * (rng.random((70, 21)) < 0.3)
    values[0], values[1, 3] = 0, np.nan
    wanted = values @ weight + bias
    np.testing.assert_allclose(Layer(weight, bias)(values), wanted, atol=1e-5)
    np.testing.assert_allclose(Layer(weight, bias, RELU)(values), wanted.clip(0), atol=1e-5)


def test_the_instructions_mean_the_same_in_plain_python():
    values, listed = np.array([0, 2, 0, 0, -1, 0, 0, 3, 5], np.float32), np.zeros(9, np.int32)
    assert vectors.nonzero_floats(values, 1) == 0b11001001
    vectors.put_sums(listed, 1, np.arange(8), 10)
    assert listed.tolist() == [0, *range(10, 18)]
    layer = Layer(np.random.default_rng(0).normal(size=(9, 16)), 0.5, RELU)
    out = np.empty(16, np.float32)
    vectors.add_rows(out, layer.bias, layer.weights[0], values, values.nonzero()[0], RELU)
    np.testing.assert_allclose(out, layer(values[None])[0], atol=1e-5)


def test_only_rows_with_the_same_observation_and_mask_share_a_pass():
    seen, masks = np.zeros((6, 21), np.int8), np.zeros((6, 11), np.int8)
    seen[[1, 4], 3] = seen[2, -1] = masks[3, -1] = 1
    kept, places = repeats.without_repeats(seen, masks, np.array([0, 1, 4, 2, 3]))
    assert (kept.tolist(), places.tolist()) == ([0, 1, 2, 3], [0, 1, 1, 2, 3])
    for array in (seen, masks):
        array[:] = 0
    masks[3, -1] = 1
    assert repeats.without_repeats(seen, masks, np.arange(4))[1].tolist() == [0, 0, 0, 1]


def test_every_kernel_can_be_cached():
    kernels = sparse._products, sparse_table._read, sparse_table._price
    kernels += restlessness._count, choices._choose, repeats._find
    assert len({fingerprint(inspect.unwrap(each)) for each in kernels}) == len(kernels)
