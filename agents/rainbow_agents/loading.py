"""Policies by name: a built-in, a run folder, a weights or ONNX file, or `module:name`."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from rainbow_agents.networks.by_game import agents_for as agents_for
from rainbow_agents.networks.weights import SHIPPED, Network, shipped_file, shipped_ppo
from rainbow_agents.policies.held_out import POOLS, TRAINING_POOLS
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.names import (
    RUN_POLICY,
    exists,
    looks_like_a_path,
    paths_in,
    policy_file,
    split_budget,
    unfinished,
)
from rainbow_agents.policies.network import NetworkPolicy, check_layers
from rainbow_agents.policies.scoring import LogitsPolicy
from rainbow_agents.policies.translation import unwrapped
from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_envs.core.house_rules import check_house_rules
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import MIN_PLAYERS
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.mixture import Mixture
from rainbow_envs.seating.policy import POLICY_FAILURES, Policy, Pool, RandomPolicy, resolve_policy
from rainbow_envs.support.checks import normalized, number, shown, suggestion
from rainbow_envs.support.errors import InputError, prefix_errors
from rainbow_envs.support.files import PathLike
from rainbow_envs.support.key_values import value_of

MAX_BUDGET = 1000
DEFAULT_RIVAL = "greedy"  # in a race, where no other is named
IMPORT_PATH = re.compile(r"[^\W\d][\w.]*:[^\W\d]\w*")


def trained_for(spec: GameSpec) -> dict[str, Any]:
    """The networks that play every table, each with its search for `name@N`, or with `None`."""
    return getattr(agents_for(spec), "TRAINED", {})


def ladder(spec: GameSpec, players: int) -> list[str]:
    """The built-in policies for a table of this size, weakest first."""
    agents = agents_for(spec)
    ppo = ["ppo"] if shipped_ppo(spec, players).exists() else []
    return ["random", *agents.SCRIPTED, *ppo, *trained_for(spec), *agents.SEARCHING]


def pool_entries(spec: GameSpec, pool: str) -> dict[str, Any]:
    """By full name, each member's class or weights file."""
    entries = getattr(agents_for(spec), normalized(pool).upper(), {})
    return {f"{pool}/{name}": entry for name, entry in entries.items()}


def label(name: str, policy: object) -> str:
    """How reports and screens name a policy."""
    return f"{name} (cheating)" if getattr(policy, "cheats", False) else name


def mixture(weights: Mapping[Any, float]) -> Mixture:
    """A policy that draws one member for each seat, by weight, and keeps it for a whole game.

    Args:
        weights: A weight of 0 or more for each policy, or for any name that `load_policy` knows. A
            pattern, a folder or a pool shares its weight equally among its members.
    """
    return Mixture(weights)


def names_in(name: PathLike, game: str | None = None) -> list[str]:
    """The members of a pattern, a folder of policies or a pool of `game`. Any other is itself."""
    text = os.fspath(name).strip()
    built_in = normalized(text) if isinstance(name, str) else ""
    for pool in POOLS:
        if built_in == normalized(pool):
            return list(pool_entries(find_game(game), pool) if game else ()) or [text]
    if _is_mixture(text):
        return [text]
    path, budget = split_budget(text)
    hides_a_folder = exists(path) and isinstance(name, str) and is_built_in(path, game)
    return [text] if hides_a_folder else [each + budget for each in paths_in(path) or [path]]


def is_built_in(name: str, game: str | None) -> bool:
    specs = map(find_game, [game] if game else GAME_IDS)
    return any(normalized(name) in ladder(spec, MIN_PLAYERS) for spec in specs)


def _is_mixture(text: str) -> bool:
    return text.startswith("{") and text.endswith("}") and not exists(text)


def load_policy(name: PathLike | Mixture, game: str, **options: Any) -> Policy:
    """Load a policy by its name, for a game with these options.

    `champion@4` gives the champion four times its usual search budget. `expert` is a network alone,
    and `expert@1` adds a search, as `runs/mine@1` does to a run or a file. `training-pool`,
    `held-out`, `training-pool-3` and `held-out-3` are pools, for the other seats, and
    `training-pool/digger` is one member. A pattern or a folder of runs is a pool too, and
    `{greedy=3,runs/a=1}` is a mixture.

    Args:
        name: A built-in name, a run's folder, a weights or ONNX file, a mixture, or `module:name`,
            which imports and so runs that module. Files are only ever read as data.
    """
    spec = find_game(game)
    checked = spec.options_type.from_dict(options)
    if isinstance(name, Mixture | Mapping):
        return resolve_policy(name, spec, checked)
    text = os.fspath(name).strip()
    if _is_mixture(text):
        return resolve_policy(Mixture(value_of(text)), spec, checked)
    base, has_budget, budget = text.rpartition("@") if "@" in text else (text, "", "")
    agents, built_in = agents_for(spec), normalized(base) if isinstance(name, str) else ""
    if built_in in agents.SEARCHING:
        policy: Policy = agents.SEARCHING[built_in](spec, checked, _budget(budget or "1"))
        return policy
    trained = trained_for(spec)
    if trained.get(built_in) and has_budget and (thinking := _budget(budget or "1")):
        network = Network.load(shipped_file(spec, built_in))
        searching: Policy = trained[built_in](spec, checked, thinking, network)
        return searching
    unthinking = "random", "ppo", *agents.SCRIPTED, *(each for each in trained if not trained[each])
    if built_in in unthinking and has_budget:
        raise InputError(f"{built_in} has no search budget; leave out @{budget}")
    if built_in in trained:
        return _from_file(shipped_file(spec, built_in), spec, checked)
    if built_in == "random":
        return RandomPolicy()
    if built_in in agents.SCRIPTED:
        scripted: Policy = agents.SCRIPTED[built_in](spec, checked)
        return scripted
    if built_in == "ppo":
        return _from_file(_ppo_file(spec, checked), spec, checked)
    pool = next((each for each in POOLS if normalized(each) == built_in.partition("/")[0]), None)
    if pool and (pooled := _from_pool(pool, normalized(text), spec, checked)):
        return pooled
    place, suffix = split_budget(text)
    asked = _budget(suffix[1:] or "1") if suffix else None
    if paths := paths_in(place):
        members = {path + suffix: _from_file(Path(path), spec, checked, asked) for path in paths}
        return Pool(text, members)
    if exists(place):
        return _from_file(Path(place).expanduser(), spec, checked, asked)
    if IMPORT_PATH.fullmatch(text):
        return _from_module(text, spec, checked)
    if pool:
        entries = pool_entries(spec, pool)
        own = " and ".join(each for each in POOLS if pool_entries(spec, each))
        lack = f"it has no {pool} players" + f", only {own}" * bool(own)
        fix = suggestion(text, entries) if entries else lack
        raise InputError(f"{spec.id} has no {shown(text)}; {fix}")
    raise _unknown(text, built_in, spec, checked.num_players)


def _unknown(text: str, built_in: str, spec: GameSpec, players: int) -> InputError:
    games = sorted(map(find_game, GAME_IDS), key=lambda other: other.name != spec.name)
    for other in games:
        if built_in in (*trained_for(other), *agents_for(other).SEARCHING):
            return InputError(f"{spec.id} has no {built_in}; it plays {other.id}")
    names = [*ladder(spec, players), *(pool for pool in POOLS if pool_entries(spec, pool))]
    fixes = ["no such file or folder exists"] if looks_like_a_path(text) else []
    if "=" in text:
        fixes.append('weights need braces, as in "{greedy=3,random=1}"')
    elif "," in text:
        fixes.append("give each name on its own, with no comma")
    return InputError(
        f"{shown(text)} is not a built-in policy, a run folder, a weights file or module:name; "
        + ("; ".join(fixes) or suggestion(text, names))
    )


def _from_pool(pool: str, wanted: str, spec: GameSpec, options: BaseOptions) -> Policy | None:
    is_whole = wanted == normalized(pool)
    members = {
        name: _member(entry, spec, options)
        for name, entry in pool_entries(spec, pool).items()
        if is_whole or normalized(name) == wanted
    }
    for name, member in members.items() if pool in TRAINING_POOLS else ():
        vars(unwrapped(member))["held_out_as"] = name
    return Pool(pool, members) if is_whole and members else next(iter(members.values()), None)


def _member(entry: Any, spec: GameSpec, options: BaseOptions) -> Policy:
    if isinstance(entry, str):
        return _from_file(SHIPPED / entry, spec, options)
    policy: Policy = entry(spec, options)
    return policy.seated(spec, options) if isinstance(policy, LogitsPolicy) else policy


def _budget(text: str) -> float:
    try:
        return number(float(text), "the search budget", 0, MAX_BUDGET)
    except ValueError:
        raise InputError(f"after @ comes a budget from 0 to {MAX_BUDGET}, not {text!r}") from None


def _ppo_file(spec: GameSpec, options: BaseOptions) -> Path:
    path = shipped_ppo(spec, options.num_players)
    if not path.exists():
        raise InputError(
            f"no ppo is shipped for {spec.id} with {options.num_players} players; train one with "
            f"rainbow train {spec.command_name} --players {options.num_players} --preset long"
            + "".join(f", or play {name}" for name in trained_for(spec))
        )
    return path


def _from_file(
    path: Path, spec: GameSpec, options: BaseOptions, budget: float | None = None
) -> Policy:
    """A budget adds the game's search to a policy network, or sets that of a value network."""
    policy = _as_stored(path, spec, options, 1 if budget is None else budget)
    if budget and isinstance(network := unwrapped(policy), LogitsPolicy):
        with prefix_errors(f"cannot search with {path}"):
            policy = agents_for(spec).NETWORK_SEARCH(spec, options, budget, network)
    return policy


def _as_stored(path: Path, spec: GameSpec, options: BaseOptions, budget: float) -> Policy:
    if path.is_dir() and not (path / RUN_POLICY).exists():
        raise InputError(f"{path} has no {RUN_POLICY} yet; let it train, or restore a copy")
    if path.suffix.lower() == ".onnx" and not path.is_dir():
        from rainbow_agents.onnx.playing import load_onnx  # needs the extra

        return load_onnx(path, spec, options)
    if path.suffix.lower() == ".zip":
        raise InputError(
            f"{path} looks like an SB3 model, and loading one can run code. If you trust it, "
            "load it yourself and pass it to rainbow_training.export_policy"
        )
    network = Network.load(policy_file(path))
    with prefix_errors(f"cannot use {path}"):
        if network.kind == "value" and network.game == spec.id:
            check_house_rules(network.house_rules, spec, options, "it")
            return _searching_with(network, spec, options, budget)
        label = replace(Label.of(network, str(path)), remarks=unfinished(path))
        label.check(spec, options)
        check_layers(network)
    return NetworkPolicy(network, label=label).seated(spec, options)


def _searching_with(
    network: Network, spec: GameSpec, options: BaseOptions, budget: float
) -> Policy:
    for searcher in agents_for(spec).SEARCHING.values():
        if searcher.layout.describe() == network.layout:
            policy: Policy = searcher(spec, options, budget, network)
            return policy
    raise InputError("no agent of this game reads its features")


def imported(text: str) -> Any:
    """What `module:name` stands for. The module may be in the current folder."""
    module_name, _, attribute = text.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()  # the file may be newer than Python's list of the folder
    with _loading(text):
        return getattr(importlib.import_module(module_name), attribute)


@contextmanager
def _loading(text: str) -> Iterator[None]:
    try:
        yield
    except POLICY_FAILURES as error:
        raise InputError(f"cannot load {text}: {type(error).__name__}: {error}") from error


def _from_module(text: str, spec: GameSpec, options: BaseOptions) -> Policy:
    """A function or an object is the policy. A class is called, with `options` if it asks."""
    policy = imported(text)
    with _loading(text):
        if isinstance(policy, type):
            wants_options = "options" in inspect.signature(policy).parameters
            policy = policy(options=options) if wants_options else policy()
    if not callable(policy):
        raise InputError(f"{text} is not a policy: it must be callable as (observations, masks)")
    return resolve_policy(policy, spec, options)
