"""What an analysis must know of this game, to turn a critic's numbers into expected rainbows."""

from functools import cache

import numpy as np

from rainbow_agents.networks.weights import Network, shipped_file
from rainbow_envs.celestial_rainbows.state import FULL_DECK
from rainbow_envs.core.cards import RAINBOW
from rainbow_envs.core.record import MAX_PLAYERS, Array
from rainbow_envs.core.spec import GameSpec

WORLDS, STEPS = 8, 1  # in which a move is tried, and for how long


def earned(states: Array, seats: Array, reward: str) -> Array:
    """The reward since the deal."""
    return np.asarray(
        states["built"] / RAINBOW if reward == "cards" else states["built"] // RAINBOW
    )


def standing(states: Array, seats: Array) -> Array:
    """The progress and the clock. A discounted critic sees too little of what is far off."""
    return np.column_stack([states["built"] / RAINBOW, states["deck_size"] / FULL_DECK])


def stand_in(spec: GameSpec, states: Array, seats: Array) -> Array:
    """For a network that has no critic: the whole game's reward, as `expert`'s expects it."""
    expert, states = expert_network(spec), states.copy()
    states["seats"], states["history"], states["memory"] = MAX_PLAYERS, 0, True
    seen = np.empty((len(seats), expert.num_inputs), np.int8)
    spec.kernels.observe_seats(states, np.arange(len(seats)), seats.astype(np.int64), seen)
    no_actions = np.zeros((len(seats), len(expert.parts["logits.bias"])), np.int8)
    return np.asarray(
        earned(states, seats, "cards") + expert.logits_and_values(seen, no_actions)[1]
    )


@cache
def expert_network(spec: GameSpec) -> Network:
    return Network.load(shipped_file(spec, "expert"))
