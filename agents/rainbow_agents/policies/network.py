"""Playing a trained policy network, in NumPy."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rainbow_agents.networks.inputs import memory_size
from rainbow_agents.networks.weights import Network
from rainbow_agents.policies.names import RUN_POLICY as RUN_POLICY
from rainbow_agents.policies.names import policy_file as policy_file
from rainbow_agents.policies.sampling import DrawingPolicy
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.house_rules import check_house_rules
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.errors import InputError

# A policy plays alike under any value of these, or is refused.
_UNSEEN_OPTIONS = ("reward", "max_cycles", "first_player", "history", "pad_to", "num_players")


class NetworkPolicy(DrawingPolicy):
    """Plays as the network's file says, or else at this one temperature."""

    def __init__(self, network: Network, temperature: float | None = None) -> None:
        self.network, spec = network, find_game(network.game)
        super().__init__(
            spec,
            spec.options_type.from_dict(network.options),
            network.memory_size,
            network.temperature if temperature is None else temperature,
            restless=network.restless and temperature is None,
        )

    def _logits(self, observations: Array, masks: Array, state: Array) -> Array:
        return self.network.logits(observations, state)


def check_fit(
    network: Network, spec: GameSpec, options: BaseOptions, name: str = "a policy"
) -> BaseOptions:
    """Refuse a policy network that cannot play at this table, or give its own options."""
    own = check_table(network.game, network.options, spec, options)
    encoding = spec.encoding(own)
    sizes = network.num_inputs, network.num_outputs
    wanted = encoding.observation.size + memory_size(network.inputs), encoding.num_actions
    if network.layout != encoding.observation.describe() or sizes != wanted:
        raise InputError(f"its layers or layout do not fit the observations of {spec.id}")
    check_rules(network, spec, options)
    # The built-in agents are baselines under every rule.
    trained = {"memory": True} if network.is_shipped else all_options(own)
    if all(all_options(options).get(k) == value for k, value in network.mixed_options.items()):
        trained |= network.mixed_options
    warn_of_other_options(trained, options, name)
    return own


def check_rules(network: Network, spec: GameSpec, options: BaseOptions) -> None:
    """Refuse a network that was trained under house rules which are not in force."""
    check_house_rules(network.house_rules, spec, options, "it")


def check_table(
    game: str, trained: Mapping[str, Any], spec: GameSpec, options: BaseOptions
) -> BaseOptions:
    """The options of a policy's training, if this table can show it all that they did."""
    players, room = trained.get("num_players"), trained.get("pad_to")
    sizes = range(room + 1) if isinstance(room, int) else [players]
    if game != spec.id or options.num_players not in sizes:
        table = f"up to {room}" if room else players
        fix = "" if game != spec.id or room else "; train with pad_to to play several sizes"
        raise InputError(
            f"it was trained on {game} with {table} players, "
            f"and this is {spec.id} with {options.num_players} players{fix}"
        )
    own = spec.options_type.from_dict(trained)
    shown = spec.encoding(replace(options, history=own.history)).observation.slices
    for field in spec.encoding(own).observation.slices.keys() - shown.keys():
        raise InputError(f"it reads {field}, which this table lacks; its options were {trained}")
    return own


def warn_of_other_options(
    trained: Mapping[str, Any], options: BaseOptions, name: str = "a policy"
) -> None:
    """Playing under other rules is a fair experiment, but far more often a forgotten option."""
    played = all_options(options)
    if trained.get("memory") is False:  # it is shown no more than it was
        del played["memory"]
    differing = [
        f"{key}={trained[key]!r}, not {value!r}"
        for key, value in played.items()
        if key not in _UNSEEN_OPTIONS and trained.get(key, value) != value
    ]
    if differing:
        warnings.warn(
            f"{name} was trained with {'; '.join(differing)}. "
            "Train and play under the same options, unless you mean to test it on others",
            stacklevel=2,
        )
