"""A weights file's network as a policy, and as the start of a run."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from rainbow_agents.networks.critics import logits_and_critic
from rainbow_agents.networks.inputs import memory_size
from rainbow_agents.networks.weights import Network
from rainbow_agents.policies.joint import JointPolicy
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.scoring import LogitsPolicy
from rainbow_envs.core.house_rules import check_house_rules
from rainbow_envs.core.options import BaseOptions, all_options, without_additions
from rainbow_envs.core.record import Array
from rainbow_envs.seating.joining import Joinable
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.errors import InputError


@dataclass
class NetworkScorer:
    network: Network

    @property
    def memory_size(self) -> int:
        return self.network.memory_size

    def __call__(self, observations: Array, masks: Array, memory: Array) -> Array:
        return self.network.logits_and_values(observations, masks, memory)[0]

    def with_critic(
        self, observations: Array, masks: Array, memory: Array
    ) -> tuple[Array, Array | None]:
        return logits_and_critic(self.network, observations, masks, memory)


class NetworkPolicy(LogitsPolicy, Joinable):
    """Plays as the network's file says, or else at this one temperature."""

    def __init__(
        self, network: Network, temperature: float | None = None, label: Label | None = None
    ) -> None:
        self.network, label = network, label or Label.of(network)
        if temperature is not None:
            label = replace(label, temperature=temperature, restless=False)
        super().__init__(NetworkScorer(network), label)

    def kind(self) -> Hashable:
        return JointPolicy.kind_of(self) if type(self) is NetworkPolicy else None

    def joined(self, members: Sequence[Any]) -> Policy:
        return JointPolicy(members)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if "label" not in saved:  # as in earlier releases
            temperature = None if saved.get("_counts_size") else saved["_temperature"]
            NetworkPolicy.__init__(self, saved["network"], temperature)
        vars(self).update(saved)


def check_layers(network: Network) -> None:
    """Refuse a policy network that does not fit its own options."""
    encoding = Label.of(network).encoding
    sizes = network.num_inputs, network.num_outputs
    wanted = encoding.observation.size + memory_size(network.inputs), encoding.num_actions
    if network.layout != encoding.observation.describe() or sizes != wanted:
        raise InputError(f"its layers or layout do not fit the observations of {network.game}")


def check_start(network: Network, name: str, options: BaseOptions) -> None:
    """Refuse a run of its game that cannot start from it, and warn of one under other options."""
    label = Label.of(network, name)
    check_house_rules(label.house_rules, label.spec, options, name)
    trained = label.stated
    # It may gain the additions that would follow the end of its own observation.
    gained = takewhile(lambda name: not trained[name], reversed(options.additions))
    read = without_additions(options, gained)
    if label.spec.encoding(read).observation.describe() != network.layout:
        changed = [key for key, value in all_options(read).items() if trained[key] != value]
        shaping = [*options.additions, "pad_to", *([] if trained["pad_to"] else ["num_players"])]
        kept = [key for key in shaping if key in changed] or changed
        raise InputError(
            f"{name} reads other observations than this run's: give it as the teacher, or "
            f"keep its {', '.join(f'{key}={trained[key]}' for key in kept)}"
        )
    if not label.is_built_in:
        label.warn(read)
