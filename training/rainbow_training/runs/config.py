"""A run's settings: a preset, then a TOML file, then flags, each overriding the one before."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, Self

from rainbow_agents.networks.weights import MAX_TEMPERATURE
from rainbow_envs.core.batch import MAX_ENVS
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.house_rules import check_house_rules, house_rules
from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import (
    choice,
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

VERSION = 1
PRESETS = ("quick", "long")
MAX_CONFIG_BYTES = 1 << 20
MAX_ROLLOUT = 1 << 23
CAN_CHANGE = ("minutes", "steps", "device", "threads", "memory_gb")  # when a run is resumed
_BUDGETS = ("minutes", "steps")


def _setting(check: Callable[..., Any], default: Any, **limits: Any) -> Any:
    return field(default=default, metadata={"check": partial(check, **limits)})


def _text(value: object, field: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{field} must be a name, not {shown(value)}")
    return value.strip()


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
    threads: int = _setting(whole_number, 1, low=1, high=256)
    memory_gb: float | None = _setting(number, None, low=1e-3, high=1e6)

    others: tuple[str, ...] = _setting(_listed, (), each=_text, fewest=0)
    snapshots: int = _setting(whole_number, 0, low=0, high=64)
    snapshot_steps: int = _setting(whole_number, 500_000, low=1, high=10**15)

    evaluations: int = _setting(whole_number, 10, low=1, high=10_000)
    evaluation_games: int = _setting(whole_number, 1000, low=1, high=100_000)
    temperature: float = _setting(number, 0.0, low=0, high=MAX_TEMPERATURE)
    checkpoint_seconds: float = _setting(number, 15.0, low=0, high=30)

    hidden: tuple[int, ...] = _setting(
        _listed, (128, 128), each=partial(whole_number, low=1, high=4096), fewest=1
    )
    num_envs: int = _setting(whole_number, 512, low=1, high=MAX_ENVS)
    n_steps: int = _setting(whole_number, 32, low=2, high=65_536)
    batch_size: int = _setting(whole_number, 1024, low=2, high=MAX_ROLLOUT)
    n_epochs: int = _setting(whole_number, 2, low=1, high=100)
    learning_rate: float = _setting(number, 1e-3, low=0, high=1)
    final_learning_rate: float = _setting(number, 0.0, low=0, high=1)
    ent_coef: float = _setting(number, 0.01, low=0, high=10)
    final_ent_coef: float = _setting(number, 0.0, low=0, high=10)
    gamma: float = _setting(number, 0.995, low=0, high=1)
    gae_lambda: float = _setting(number, 0.9, low=0, high=1)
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
            options |= keys.pop("options")
            if keys.keys() & _BUDGETS:
                settings = {name: value for name, value in settings.items() if name not in _BUDGETS}
            settings |= keys
        config = cls(spec, spec.options_type.from_dict(options), **settings)
        if (config.minutes is None) == (config.steps is None):
            raise InputError("give the run's length as minutes or as steps, and not both")
        rollout = config.trajectories * config.n_steps
        if rollout > MAX_ROLLOUT:
            raise InputError(f"num_envs and n_steps give a rollout of over {MAX_ROLLOUT:,} steps")
        if rollout % config.batch_size == 1:
            raise InputError("batch_size leaves one step of a rollout on its own; change it by one")
        return config

    @property
    def is_self_play(self) -> bool:
        return not self.others and not self.snapshots

    @property
    def evaluation_others(self) -> str | None:
        """A learner that trains beside partners is measured beside the first of them."""
        return self.others[0] if self.others and self.spec.cooperative else None

    @property
    def trajectories(self) -> int:
        return self.num_envs * (self.spec.num_actors(self.options) if self.is_self_play else 1)

    @property
    def house_rules(self) -> dict[str, str]:
        return house_rules(self.spec, self.options)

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


def make_config(game: str, preset: str, file: PathLike | None, flags: dict[str, Any]) -> Config:
    spec = find_game(game)
    name = f"{spec.id}-{choice(preset, 'preset', PRESETS)}.toml"
    layers = [read_toml(Path(__file__).with_name("presets") / name)]
    if file is not None:
        layers.append(read_toml(file))
        try:
            _checked_keys(layers[-1], spec)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
    return Config.from_layers(game, *layers, flags)
