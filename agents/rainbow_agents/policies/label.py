"""What a policy was trained for: the tables where it can play, and what to say of it there."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

from rainbow_agents.networks.weights import Network
from rainbow_agents.policies.translation import unwrapped
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.house_rules import check_house_rules, house_rules
from rainbow_envs.core.layout import Encoding
from rainbow_envs.core.options import BaseOptions, additions_of, all_options
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.mixture import Mixture
from rainbow_envs.seating.policy import Policy, Pool
from rainbow_envs.support.checks import with_plain_keys
from rainbow_envs.support.errors import InputError

# A policy plays alike under any value of these and of the additions, or is refused.
_UNSEEN_OPTIONS = ("reward", "max_cycles", "first_player", "pad_to", "num_players")


@dataclass(frozen=True)
class Label:
    spec: GameSpec
    stated: dict[str, Any]  # options; the rest are taken to be the defaults
    temperature: float = 0.0
    house_rules: dict[str, str] = field(default_factory=dict)
    restless: bool = False
    name: str = "a policy"  # as messages call it
    mixed: dict[str, Any] | None = None  # options that a share of its games were played under
    is_built_in: bool = False  # and so a baseline under every rule
    remarks: tuple[str, ...] = ()  # caveats that hold at any table

    @classmethod
    def of(cls, network: Network, name: str = "a policy") -> Self:
        spec = find_game(network.game)
        stated = all_options(spec.options_type.from_dict(network.options))
        played = network.temperature, network.house_rules, network.restless
        return cls(spec, stated, *played, name, network.mixed_options, network.is_shipped)

    @classmethod
    def trained_here(cls, spec: GameSpec, stated: dict[str, Any], name: str) -> Self:
        """Under the house rules that are in force."""
        label = cls(spec, stated, name=name)
        return replace(label, house_rules=house_rules(spec, label.options))

    @property
    def options(self) -> BaseOptions:
        stated = with_plain_keys(self.stated, "options")
        if isinstance(stated.get("pad_to"), int):
            stated.setdefault("num_players", stated["pad_to"])
        return self.spec.options_type.from_dict(stated)

    @property
    def stored_options(self) -> dict[str, Any]:
        """Earlier releases refuse an option that they lack, so it is named only when set."""
        return {
            key: value for key, value in self.stated.items() if (key, value) != ("foresight", 0)
        }

    @property
    def encoding(self) -> Encoding:
        return self.spec.encoding(self.options)

    @property
    def tables(self) -> str:
        own = self.options
        players = f"up to {own.pad_to}" if own.pad_to else own.num_players
        return f"{self.spec.id} with {players} players"

    def check(self, spec: GameSpec, table: BaseOptions) -> None:
        """Refuse a table that cannot show it all that its training did."""
        own = self.options
        has_room = table.num_players <= own.pad_to if own.pad_to else table.num_players == own.seats
        if spec is not self.spec or not has_room:
            needs_padding = spec is self.spec and not own.pad_to
            raise InputError(
                f"it was trained on {self.tables}, and this is {spec.id} with {table.num_players} "
                "players" + "; train with pad_to to play several sizes" * needs_padding
            )
        shown = spec.encoding(replace(table, **additions_of(own))).observation.slices
        for name in self.encoding.observation.slices.keys() - shown.keys():
            raise InputError(
                f"it reads {name}, which this table lacks; its options were {own.to_dict()}"
            )
        check_house_rules(self.house_rules, spec, table, "it")

    def other_options(self, table: BaseOptions) -> str | None:
        """The caveat on the stated options that the table changes, if there are any."""
        own, played = all_options(self.options), all_options(table)
        stated = {} if self.is_built_in else with_plain_keys(self.stated, "options")
        trained = {key: own[key] for key in own if key in stated}
        trained["memory"] = own["memory"] or played["memory"]  # it is shown no more than it was
        if self.mixed and all(played.get(key) == value for key, value in self.mixed.items()):
            trained |= self.mixed
        differing = [
            f"{key}={trained[key]!r}, not {value!r}"
            for key, value in played.items()
            if key not in (*_UNSEEN_OPTIONS, *table.additions) and trained.get(key, value) != value
        ]
        return f"was trained with {'; '.join(differing)}" if differing else None

    def warn(self, table: BaseOptions) -> None:
        """Playing under other rules is a fair experiment, but far more often a forgotten option."""
        if caveat := self.other_options(table):
            fix = "Train and play under the same options, unless you mean to test it on others"
            warnings.warn(f"{self.name} {caveat}. {fix}", stacklevel=2)


def caveats_of(policy: Policy, table: BaseOptions) -> tuple[str, ...]:
    """What a figure from this table must say of the policy, as phrases to follow its name."""
    if isinstance(policy, Pool | Mixture):
        return tuple(
            f"holds {name}, which {caveat}"
            for name, member in policy.members.items()
            for caveat in caveats_of(member, table)
        )
    if not isinstance(label := getattr(unwrapped(policy), "label", None), Label):
        return ()
    return tuple(filter(None, [label.other_options(table), *label.remarks]))
