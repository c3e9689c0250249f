"""Playing a trained policy network, in NumPy."""

import numpy as np

from rainbow_agents.networks.weights import Network
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.errors import InputError

RUN_POLICY = "policy.safetensors"  # in a run folder


class NetworkPolicy:
    """Draws a legal action at the network's own temperature, or at this one. 0 takes the best."""

    def __init__(self, network: Network, temperature: float | None = None) -> None:
        self.network = network
        self._temperature = network.temperature if temperature is None else temperature
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed)

    def __call__(self, observations: Array, masks: Array) -> Array:
        logits = self.network(observations)
        if self._temperature:
            legal = np.nonzero(masks)
            logits[legal] += self._temperature * self._rng.gumbel(size=len(legal[0]))
        return np.asarray(np.where(masks, logits, -np.inf).argmax(axis=1))


def check_fit(network: Network, spec: GameSpec, options: BaseOptions) -> None:
    """Refuse a policy network that was made for another game or table."""
    players = network.options.get("num_players") if isinstance(network.options, dict) else None
    if (network.game, players) != (spec.id, options.num_players):
        raise InputError(
            f"it was trained on {network.game} with {players} players, "
            f"and this is {spec.id} with {options.num_players} players"
        )
    encoding = spec.encoding(options)
    sizes = len(network.layers[0][0]), len(network.layers[-1][1])
    wanted = encoding.observation.size, encoding.num_actions
    if network.layout != encoding.observation.describe() or sizes != wanted:
        raise InputError(f"its layers or layout do not fit the observations of {spec.id}")
