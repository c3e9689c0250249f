"""A run's settings: a preset, then a TOML file, then flags, each overriding the one before."""

import os
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from rainbow_agents.celestial_rainbows import restlessness
from rainbow_agents.networks.architectures import ARCHITECTURES, MADE_FOR, MAX_STATE_SIZE
from rainbow_agents.networks.weights import MAX_TEMPERATURE
from rainbow_agents.policies.network import warn_of_other_options
from rainbow_envs.core.batch import MAX_ENVS
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.house_rules import check_house_rules, house_rules
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.record import MAX_PLAYERS, MIN_PLAYERS
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import (
    choice,
    flag,
    format_version,
    items,
    number,
    one_or_more,
    shown,
    table,
    whole_number,
)
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike, read_text
from rainbow_envs.support.key_values import key_values
from rainbow_training.events import IDLE, events_of
from rainbow_training.runs.warm_start import network_named, settings_of

VERSION = 1
PRESETS = ("quick", "long")
MAX_CONFIG_BYTES = 1 << 20
MAX_ROLLOUT = 1 << 23
CAN_CHANGE = ("minutes", "steps", "device", "threads", "memory_gb")  # when a run is resumed
AUTO = "auto"
_BUDGETS = ("minutes", "steps")
_PAID_EVENTS = ("karma", "cleared_row")
_MACHINE = {"device": AUTO, "threads": AUTO}  # unless a preset or the user says otherwise
_SAVED_KEYS = {"version", "game", "seed", "checkpoint_seconds", "clip_range", "max_grad_norm"}


def _setting(check: Callable[..., Any], default: Any, **limits: Any) -> Any:
    return field(default=default, metadata={"check": partial(check, **limits)})


def _text(value: object, field: str) -> str:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{field} must be a name, not {shown(value)}")
    return value.strip()


def _one_of(*names: str) -> Any:
    return _setting(lambda value, field: choice(value, field, names), names[0])


def _threads(value: object, field: str) -> int | str:
    return AUTO if value == AUTO else whole_number(value, f"{field}, if not auto,", 1, 256)


def _listed(value: object, field: str, each: Callable[..., Any], fewest: int) -> tuple[Any, ...]:
    entries = items(one_or_more(value), field, fewest, 64)
    return tuple(each(entry, f"each of {field}") for entry in entries)


@dataclass(frozen=True)
class Config:
    """docs/training.md explains each setting."""

    spec: GameSpec
    options: BaseOptions
    minutes: float | None = _setting(number, None, low=1e-4, high=1e6)
    steps: int | None = _setting(whole_number, None, low=1, high=10**15)
    seed: int = _setting(whole_number, 0, low=0, high=2**64 - 1)
    device: str = _setting(_text, "cpu")
    threads: int | str = _setting(_threads, 1)
    memory_gb: float | None = _setting(number, None, low=1e-3, high=1e6)

    players: tuple[int, ...] = _setting(
        _listed, (), each=partial(whole_number, low=MIN_PLAYERS, high=MAX_PLAYERS), fewest=0
    )
    mixed_options: tuple[str, ...] = _setting(_listed, (), each=_text, fewest=0)
    mixed_share: float = _setting(number, 0.5, low=0, high=1)

    start: str | None = _setting(_text, None)
    teacher: str | None = _setting(_text, None)
    teacher_share: float = _setting(number, 1.0, low=1e-6, high=1)
    teacher_coef: float = _setting(number, 1.0, low=0, high=100)
    teacher_until: float = _setting(number, 0.5, low=1e-6, high=1e6)

    karma_bonus: float = _setting(number, 0.0, low=-100, high=100)
    karma_bonus_until: float = _setting(number, 0.35, low=1e-6, high=1e6)
    cleared_row_bonus: float = _setting(number, 0.0, low=-100, high=100)
    cleared_row_bonus_until: float = _setting(number, 0.7, low=1e-6, high=1e6)
    idle_cost: float = _setting(number, 0.0, low=0, high=100)
    truncation_cost: float = _setting(number, 0.0, low=0, high=100)

    others: tuple[str, ...] = _setting(_listed, (), each=_text, fewest=0)
    snapshots: int = _setting(whole_number, 0, low=0, high=64)
    snapshot_steps: int = _setting(whole_number, 500_000, low=1, high=10**15)

    evaluations: int = _setting(whole_number, 10, low=1, high=10_000)
    evaluation_games: int = _setting(whole_number, 1000, low=1, high=100_000)
    temperature: float = _setting(number, 0.0, low=0, high=MAX_TEMPERATURE)
    restless: bool = _setting(flag, False)
    checkpoint_seconds: float = _setting(number, 15.0, low=0, high=30)

    architecture: str = _one_of(*ARCHITECTURES)
    activation: str = _one_of("relu", "tanh")
    recurrent: bool = _setting(flag, False)
    state_size: int = _setting(whole_number, 64, low=1, high=MAX_STATE_SIZE)
    hidden: tuple[int, ...] = _setting(
        _listed, (128, 128), each=partial(whole_number, low=1, high=4096), fewest=1
    )
    num_envs: int = _setting(whole_number, 512, low=1, high=MAX_ENVS)
    n_steps: int = _setting(whole_number, 32, low=2, high=65_536)
    batch_size: int = _setting(whole_number, 1024, low=2, high=MAX_ROLLOUT)
    n_epochs: int = _setting(whole_number, 2, low=1, high=100)
    optimizer: str = _one_of("adam", "muon")
    muon_ratio: float = _setting(number, 5.0, low=0, high=1e6)
    learning_rate: float = _setting(number, 1e-3, low=0, high=1)
    final_learning_rate: float = _setting(number, 0.0, low=0, high=1)
    ent_coef: float = _setting(number, 0.01, low=0, high=10)
    final_ent_coef: float = _setting(number, 0.0, low=0, high=10)
    ent_schedule: str = _one_of("straight", "geometric")
    floor_coef: float = _setting(number, 0.0, low=0, high=10)
    gamma: float = _setting(number, 0.995, low=0, high=1)
    gae_lambda: float = _setting(number, 0.9, low=0, high=1)
    value_lambda: float | None = _setting(number, None, low=0, high=1)
    clip_range: float = _setting(number, 0.2, low=1e-3, high=10)
    vf_coef: float = _setting(number, 0.5, low=0, high=100)
    max_grad_norm: float = _setting(number, 0.5, low=1e-3, high=1e6)

    @classmethod
    def from_layers(cls, game: object, *layers: Mapping[str, Any]) -> Self:
        """Each layer overrides those before it."""
        spec = find_game(game)
        settings: dict[str, Any] = {}
        options: dict[str, Any] = {}
        for layer in layers:
            keys = _checked_keys(layer, spec)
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
            restlessness.check_game(self.spec)
        if (game := MADE_FOR.get(self.architecture, self.spec.name)) != self.spec.name:
            raise InputError(f'the architecture "{self.architecture}" is for {game}; try "shared"')
        if self.architecture != "mlp" and self.activation != "relu":
            raise InputError(f'the architecture "{self.architecture}" has only relu activations')
        priced = {event: f"{event}_bonus" for event in self.bonuses}
        priced |= {IDLE: "idle_cost"} if self.idle_cost else {}
        for event in sorted(priced.keys() - events_of(self.spec).keys()):
            raise InputError(f"{self.spec.id} has no such event; leave out {priced[event]}")

    @property
    def is_self_play(self) -> bool:
        return not self.others and not self.snapshots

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
                values = self.options.to_dict() | {"num_players": players} | changes
                before, so_far = so_far, so_far + self.num_envs * share * count / counts.total()
                tables.append((type(self.options).from_dict(values), round(so_far) - round(before)))
        return tables

    @property
    def trajectories(self) -> int:
        if not self.is_self_play:
            return self.num_envs
        return sum(games * self.spec.num_actors(options) for options, games in self.tables)

    @property
    def bonuses(self) -> dict[str, tuple[float, float]]:
        """By event: its first size, and the share of the budget by which it is gone."""
        sizes = {event: getattr(self, f"{event}_bonus") for event in _PAID_EVENTS}
        return {e: (size, getattr(self, f"{e}_bonus_until")) for e, size in sizes.items() if size}

    def untaught(self) -> Self:
        return replace(self, teacher=None)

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


def _checked_keys(layer: Mapping[str, Any], spec: GameSpec) -> dict[str, Any]:
    format_version(layer.get("version", 1), "the config", VERSION)
    option_names = [entry.name for entry in fields(spec.options_type)]
    for name in layer.keys() & option_names:
        raise InputError(f"{name} is a game option: put it under [options], or after --option")
    keys = table(layer, "the config", optional=["version", "game", "options", *SETTINGS])
    if (named := find_game(keys.get("game", spec.id))) is not spec:
        raise InputError(f"the config is for {named.id}, and this is {spec.id}")
    settings = {name: SETTINGS[name](keys[name], name) for name in keys if name in SETTINGS}
    return settings | {"options": table(keys.get("options", {}), "options", optional=option_names)}


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_CONFIG_BYTES))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def make_config(
    game: str,
    preset: str,
    file: PathLike | None,
    flags: dict[str, Any],
    saved: dict[str, Any] | None = None,
) -> Config:
    """`saved` is a whole config that stands in for the preset."""
    spec = find_game(game)
    name = f"{spec.id}-{choice(preset, 'preset', PRESETS)}.toml"
    base = saved or _MACHINE | read_toml(Path(__file__).with_name("presets") / name)
    own = [flags]
    if file is not None:
        own.insert(0, read_toml(file))
        try:
            _checked_keys(own[0], spec)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        if own[0].keys() >= _SAVED_KEYS:  # a run wrote it, and meant the default of any newer key
            base = {}
    config = Config.from_layers(game, base, *own)
    if config.start is None:
        return config
    network = network_named(config.start, spec, config.options)
    shape = settings_of(network)
    config = Config.from_layers(game, base, shape, *own)
    for name in ("architecture", "activation", "hidden", "recurrent", "state_size"):
        if name in shape and getattr(config, name) != SETTINGS[name](shape[name], name):
            raise InputError(f"{config.start} has {name} = {shape[name]!r}; leave {name} out")
    trained = all_options(spec.options_type.from_dict(network.options))
    gained = {} if trained["history"] else {"history": 0}  # a start with none may gain one
    read = spec.options_type.from_dict(config.options.to_dict() | gained)
    asked = all_options(read)
    if spec.encoding(read).observation.describe() != network.layout:
        shaping = ("history", "pad_to", "num_players")[: 2 if trained["pad_to"] else 3]
        differing = [name for name in shaping if trained[name] != asked[name]] or [
            name for name in trained if trained[name] != asked[name]
        ]
        raise InputError(
            f"{config.start} reads other observations than this run's: give it as the teacher, or "
            f"keep its {', '.join(f'{name}={trained[name]}' for name in differing)}"
        )
    if not network.is_shipped:
        warn_of_other_options(trained, read, str(config.start))
    return config
