"""What the Bunny Bop champion expects of its rivals."""

from itertools import pairwise

import numpy as np
import pytest

from rainbow_agents import load_policy
from rainbow_agents.bunny_bop.v0.champion import Champion
from rainbow_agents.bunny_bop.v0.rivals import RIVAL, STYLE_NAMES
from rainbow_agents.bunny_bop.win_chances import V0_FACTS
from rainbow_agents.networks.compiled import forward, packed, units_for
from rainbow_agents.networks.weights import Network
from rainbow_envs import InputError, bunny_bop_v0
from rainbow_envs.seating.policy import Seated


def network_of(*widths, activation="relu"):
    rng = np.random.default_rng(0)
    layers = [
        (rng.normal(size=(inputs, outputs)).astype("f4"), rng.normal(size=outputs).astype("f4"))
        for inputs, outputs in pairwise(widths)
    ]
    return Network(layers, "value", "bunny_bop_v0", {}, V0_FACTS.describe(), activation)


@pytest.mark.parametrize("widths", [(3, 1), (22, 5, 40, 3)])
def test_a_packed_network_gives_the_same_outputs(widths):
    network, inputs = network_of(*widths), np.arange(widths[0], dtype=np.int8)
    units = units_for(layers := packed(network))
    forward(layers, inputs, units)
    np.testing.assert_allclose(units[0, : widths[-1]], network(inputs), rtol=1e-4)


def test_a_network_that_the_search_would_misread_is_refused():
    network = network_of(V0_FACTS.size, 4, 1, activation="tanh")
    with pytest.raises(InputError, match="relu"):
        Champion(bunny_bop_v0.SPEC, bunny_bop_v0.Options(), network=network)


def rivals_after_a_game(names):
    game = bunny_bop_v0.Game(seed=3, max_cycles=60)
    champion, *others = (load_policy(name, "bunny-bop") for name in ("champion@0", *names))
    memory = np.zeros((1, champion.memory_size), np.float32)
    while not game.is_over:
        seen = [{key: row[None] for key, row in game.observe(seat).items()} for seat in range(4)]
        moves = [champion([Seated(game, 0)], seen[0]["action_mask"], memory)]
        for policy, own in zip(others, seen[1:], strict=True):
            moves.append(policy(own["observation"], own["action_mask"]))
        game.step(np.concatenate(moves))
    return memory[0, 2:].view(RIVAL)[1:4]


def test_it_tells_the_ladders_players_apart_by_their_moves():
    rivals = rivals_after_a_game(STYLE_NAMES)
    assert rivals["style"].tolist() == [0, 1, 2]
    assert not rivals["surprise"].any()


def test_it_does_not_trust_its_predictions_of_a_stranger():
    assert (rivals_after_a_game(["random"] * 3)["surprise"] > 0.1).all()
