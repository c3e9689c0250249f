"""A run's config: its settings, merged from layers and checked against each other."""

import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from rainbow_agents.networks.by_game import forward_passes, restlessness_of
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.house_rules import check_house_rules, house_rules
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import (
    choice,
    format_version,
    number,
    table,
    with_plain_keys,
)
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike, read_text
from rainbow_envs.support.key_values import key_values
from rainbow_training.events import IDLE, events_of
from rainbow_training.runs import setting_values as values
from rainbow_training.runs.setting_values import Bonus
from rainbow_training.runs.settings import MAX_ROLLOUT, Settings

VERSION = 1
MAX_CONFIG_BYTES = 1 << 20
#: When a run is resumed.
CAN_CHANGE = (
    *("minutes", "steps", "device", "threads", "memory_gb"),
    *("cuda_graphs", "bfloat16", "cpu_bfloat16"),
)
_BUDGETS = ("minutes", "steps")
#: Each has the keys EVENT_bonus and EVENT_bonus_until, and this is the second one's default.
_BONUS_KEYS = {"karma": 0.35, "cleared_row": 0.7}
_OTHER_SPELLINGS = (
    "architecture",
    *(f"{e}_bonus{end}" for e in _BONUS_KEYS for end in ("", "_until")),
)


@dataclass(frozen=True)
class Config(Settings):
    """The settings of one run, with its game and that game's options."""

    spec: GameSpec
    options: BaseOptions

    @classmethod
    def from_layers(cls, game: object, *layers: Mapping[str, Any]) -> Self:
        """Each layer overrides those before it."""
        spec = find_game(game)
        settings: dict[str, Any] = {}
        options: dict[str, Any] = {}
        bonuses: dict[str, Bonus] = {}
        for layer in layers:
            keys = checked_keys(layer, spec)
            bonuses = _bonuses_after(keys, bonuses)
            if "num_players" in keys["options"]:
                one = spec.options_type.from_dict({"num_players": keys["options"]["num_players"]})
                if max(keys.get("players") or [one.num_players]) != one.num_players:
                    raise InputError("give players or the option num_players, and not both")
                settings.pop("players", None)
            options |= keys.pop("options")
            if keys.keys() & _BUDGETS:
                settings = {name: value for name, value in settings.items() if name not in _BUDGETS}
            settings |= keys
        if counts := settings.get("players"):
            checked = spec.options_type.from_dict(options | {"num_players": max(counts)})
            options = checked.to_dict() | ({"pad_to": checked.seats} if len({*counts}) > 1 else {})
        settings["bonuses"] = {event: bonus for event, bonus in bonuses.items() if bonus.amount}
        config = cls(spec, spec.options_type.from_dict(options), **settings)
        config._check()
        return config

    def _check(self) -> None:
        if (self.minutes is None) == (self.steps is None):
            raise InputError("give the run's length as minutes or as steps, and not both")
        layout = self.spec.encoding(self.options).observation.describe()
        for options, games in self.tables:
            if self.spec.encoding(options).observation.describe() != layout:
                raise InputError("mixed_options must leave the observation's fields as they are")
            if games < 1:
                raise InputError("num_envs is too small to give each kind of table a game")
        rollout = self.trajectories * self.n_steps
        if rollout > MAX_ROLLOUT:
            raise InputError(f"num_envs and n_steps give a rollout of over {MAX_ROLLOUT:,} steps")
        if rollout % self.batch_size == 1:
            raise InputError("batch_size leaves one step of a rollout on its own; change it by one")
        if self.restless:
            restlessness_of(self.spec)
        if not self.has_own_network:
            field = f"network, as module:name or one of ours for {self.spec.id}"
            choice(self.network, field, ["mlp", *forward_passes(self.spec)])
            if self.network != "mlp" and self.activation != "relu":
                raise InputError(f'the architecture "{self.network}" has only relu activations')
        if self.idle_cost and IDLE not in events_of(self.spec):
            raise InputError(f"{self.spec.id} has no such event; leave out idle_cost")

    @property
    def has_own_network(self) -> bool:
        return values.is_code(self.network)

    @property
    def is_self_play(self) -> bool:
        return not self.others and not self.snapshots

    @property
    def can_stay_on_gpu(self) -> bool:
        """Other seats, teachers and states are on the host."""
        return self.is_self_play and self.critic == "observation" and not self.teacher

    @property
    def mixed(self) -> dict[str, Any]:
        return key_values(list(self.mixed_options), "mixed_options")

    @property
    def tables(self) -> list[tuple[BaseOptions, int]]:
        """Each set of options that is played, and its number of games."""
        mixed = self.mixed
        mixes = [({}, 1 - self.mixed_share), (mixed, self.mixed_share)] if mixed else [({}, 1.0)]
        counts = Counter(self.players or [self.options.num_players])
        tables, so_far = [], 0.0
        for players, count in counts.items():
            for changes, share in filter(lambda mix: mix[1], mixes):
                own = self.options.to_dict() | {"num_players": players} | changes
                before, so_far = so_far, so_far + self.num_envs * share * count / counts.total()
                tables.append((type(self.options).from_dict(own), round(so_far) - round(before)))
        return tables

    @property
    def trajectories(self) -> int:
        if not self.is_self_play:
            return self.num_envs
        return sum(games * self.spec.num_actors(options) for options, games in self.tables)

    @property
    def house_rules(self) -> dict[str, str]:
        each = (house_rules(self.spec, options) for options, _ in self.tables)
        return {name: rule for rules in each for name, rule in rules.items()}

    def check_same_rules(self, stored: dict[str, str] | None, what: str) -> None:
        """Work goes on only under the rules that it began with. Version 1 did not note them."""
        check_house_rules(stored, self.spec, self.options, what)
        if stored == {} and self.house_rules:
            raise InputError(
                f"{what} began under the standard powers, and this process has replaced "
                f"{', '.join(self.house_rules)}; go on without replace_power, or start another"
            )

    def differences(self, other: "Config") -> list[str]:
        """The settings and options that tell two runs apart, and that resuming cannot change."""
        own, theirs = (
            {name: getattr(each, name) for name in SETTINGS if name not in CAN_CHANGE}
            | {"game": each.spec.id, **all_options(each.options)}
            for each in (self, other)
        )
        return [name for name in own if own[name] != theirs.get(name)]

    def to_dict(self) -> dict[str, Any]:
        """TOML and JSON values, which `from_layers` reads back."""
        settings = {name: getattr(self, name) for name in SETTINGS}
        settings["others"] = values.stored_others(self.others)
        settings["bonuses"] = {event: bonus.stored() for event, bonus in self.bonuses.items()}
        # TOML has no null, so a limit that is lifted is written as a word.
        usual, options = all_options(self.spec.options_type.from_dict({})), self.options.to_dict()
        options |= {name: "none" for name in options if options[name] is None and usual[name]}
        return {
            "version": VERSION,
            "game": self.spec.id,
            **{name: value for name, value in settings.items() if value is not None},
            "options": {name: value for name, value in options.items() if value is not None},
        }


SETTINGS = {entry.name: entry.metadata["check"] for entry in fields(Config) if entry.metadata}


def checked_keys(layer: Mapping[str, Any], spec: GameSpec) -> dict[str, Any]:
    layer = with_plain_keys(layer, "the config")
    format_version(layer.get("version", 1), "the config", VERSION)
    option_names = [entry.name for entry in fields(spec.options_type)]
    for name in layer.keys() & option_names:
        raise InputError(f"{name} is a game option: put it under [options], or after --option")
    dotted = [key for key in layer if isinstance(key, str) and "." in key]
    for key in dotted:
        if not key.startswith("bonuses.") or key.count(".") > 1:
            raise InputError(f"the config has no key {key!r}; write bonuses.EVENT=AMOUNT,UNTIL")
    if each := {key.partition(".")[2]: layer.pop(key) for key in dotted}:
        layer["bonuses"] = with_plain_keys(layer.get("bonuses", {}), "bonuses") | each
    known = ["version", "game", "options", *SETTINGS, *_OTHER_SPELLINGS]
    keys = table(layer, "the config", optional=known)
    if (named := find_game(keys.get("game", spec.id))) is not spec:
        raise InputError(f"the config is for {named.id}, and this is {spec.id}")

    settings = {name: SETTINGS[name](keys[name], name) for name in keys if name in SETTINGS}
    if "architecture" in keys:
        architecture = values.network(keys["architecture"], "architecture")
        if settings.setdefault("network", architecture) != architecture:
            raise InputError("give network or architecture, and not both")
    for event in _BONUS_KEYS:
        if (name := f"{event}_bonus_until") in keys:
            settings[name] = values.share_of_budget(keys[name], name)
        if (name := f"{event}_bonus") in keys:
            settings[name] = number(keys[name], name, -100, 100)
            if settings[name] and event not in events_of(spec):
                raise InputError(f"{spec.id} has no such event; leave out {name}")
            if event in settings.get("bonuses", ()):
                raise InputError(f"{name} and bonuses both pay for {event}; keep one")
    for event in settings.get("bonuses", ()):
        choice(event, f"bonuses, for an event of {spec.id}", events_of(spec))
    return settings | {"options": table(keys.get("options", {}), "options", optional=option_names)}


def _bonuses_after(keys: dict[str, Any], before: dict[str, Bonus]) -> dict[str, Bonus]:
    """A layer changes the events that it names, and `{}` ends all. Takes its keys out of `keys`."""
    given = keys.pop("bonuses", None)
    bonuses = {} if given == {} else before | (given or {})
    for event, usual in _BONUS_KEYS.items():
        amount, until = (keys.pop(f"{event}_bonus{end}", None) for end in ("", "_until"))
        if (amount, until) != (None, None):
            old = bonuses.get(event, Bonus(0))
            bonuses[event] = Bonus(
                old.amount if amount is None else amount, until or old.until or usual
            )
    return bonuses


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_CONFIG_BYTES))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def changed(saved: Config, changes: dict[str, Any]) -> Config:
    config = Config.from_layers(saved.spec.id, saved.to_dict(), with_members(changes, saved.spec))
    refuse_changes(saved, config)
    return config


def refuse_changes(saved: Config, config: Config) -> None:
    for name in saved.differences(config)[:1]:
        allowed = ", ".join(CAN_CHANGE)
        raise InputError(f"a resumed run keeps its own {name}; only {allowed} can change")


def with_members(layer: Mapping[str, Any], spec: GameSpec) -> dict[str, Any]:
    """With patterns and folders read now, so that the run records what they held."""
    keys = with_plain_keys(layer, "the config")
    if "others" in keys:
        keys["others"] = values.stored_others(values.others(keys["others"], "others", spec.id))
    return keys
