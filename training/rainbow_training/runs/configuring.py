"""From a preset, a TOML file and flags to a run's config. Each overrides the one before."""

import math
import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rainbow_agents.networks.weights import ONNX
from rainbow_agents.policies.network import check_start
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.checks import (
    choice,
    normalized,
    with_plain_keys,
)
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_training.runs.config import SETTINGS, Config, checked_keys, read_toml, with_members
from rainbow_training.runs.setting_values import AUTO
from rainbow_training.runs.unused_settings import check_all_used
from rainbow_training.runs.warm_start import class_of, network_named, settings_of

PRESETS = ("quick", "long")
MACHINE: dict[str, Any] = {"device": AUTO, "threads": AUTO}  # unless a preset or a user differs
_SIZES, _FEWEST_GPU_UPDATES = {"num_envs", "n_steps", "batch_size"}, 100
_SAVED_KEYS = {"version", "game", "seed", "checkpoint_seconds", "clip_range", "max_grad_norm"}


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
    usual = MACHINE | read_toml(Path(__file__).with_name("presets") / name)
    for_gpu, base = usual.pop("gpu", {}), saved or usual
    own = [with_members(flags, spec)]
    if file is not None:
        written = read_toml(file)
        try:
            checked_keys(written, spec)
            own.insert(0, with_members(written, spec))
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        if _is_whole(written):  # and so meant the default of any newer key
            base = {}
            if normalized(preset) != PRESETS[0]:
                warnings.warn(f"{file} has every setting, so the preset does nothing", stacklevel=1)
    config, given = Config.from_layers(game, base, *own), given_keys(file, flags)
    if base is usual and for_gpu and _fills_a_gpu(config, for_gpu, given):
        config = Config.from_layers(game, base := usual | for_gpu, *own)
    if config.start is not None:
        config = _started(config, config.start, base, own)
    check_all_used(config, given)
    return config


def _fills_a_gpu(config: Config, sizes: dict[str, Any], given: set[str]) -> bool:
    """Whether the games will stay on one, for long enough, with the sizes left to the preset."""
    updates = (config.steps or math.inf) / (sizes["num_envs"] * sizes["n_steps"])
    if given & _SIZES or updates < _FEWEST_GPU_UPDATES or not config.can_stay_on_gpu:
        return False
    if config.device != AUTO:
        return config.device.startswith("cuda")
    if find_spec("numba_cuda") is None:  # which spares importing torch
        return False
    from rainbow_training.torch_modules.global_state import usable_device

    return usable_device(AUTO).startswith("cuda")


def given_keys(file: PathLike | None, flags: Mapping[str, Any]) -> set[str]:
    """Those that the user chose, and that no run merely wrote down."""
    written = {} if file is None else read_toml(file)
    layers = [flags] if _is_whole(written) else [written, flags]
    return {key for layer in layers for key in with_plain_keys(layer, "the config")}


def _is_whole(written: dict[str, Any]) -> bool:
    return written.keys() >= _SAVED_KEYS


def _started(config: Config, start: str, base: dict[str, Any], own: list[dict[str, Any]]) -> Config:
    """The start's shape overrides the preset, and the user's layers must agree with it."""
    network = network_named(start, config.spec, config.options)
    shape, is_users = settings_of(network), network.architecture == ONNX
    if is_users:
        shape["network"] = config.network if config.has_own_network else class_of(network, start)
    elif config.has_own_network:
        raise InputError(f"{start} is not a run of {config.network}; give it as the teacher")
    config = Config.from_layers(config.spec.id, base, shape, *own)
    for name in shape.keys() - {"options"}:
        if getattr(config, name) != SETTINGS[name](shape[name], name):
            raise InputError(f"{start} has {name} = {shape[name]!r}; leave {name} out")
    check_start(network, start, config.options)
    return config
