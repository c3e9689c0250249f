"""The policies that a run plays with, learns from and starts from, and the user's own code."""

import hashlib
import os
import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from rainbow_agents.benchmarks.held_out_guard import refuse_held_out
from rainbow_agents.loading import ladder, load_policy
from rainbow_agents.networks.weights import Network
from rainbow_agents.policies.names import exists, policy_file, split_budget
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.seating.policy import Policy, Pool, members_of, resolve_policy
from rainbow_envs.support.checks import normalized
from rainbow_envs.support.errors import InputError
from rainbow_training.runs.config import Config
from rainbow_training.runs.users_code import Named, code_named, refuse_if_lost, source_of
from rainbow_training.runs.warm_start import network_named


class GameGroup(NamedTuple):
    """The games of a run that share their options."""

    options: BaseOptions
    num_envs: int
    others: list[tuple[Policy, float]]  # with their weights
    #: Copies of `others`, since evaluating seeds them, each with its share of the pool.
    examiners: list[tuple[Policy, float]]
    teacher: Policy | None


class Participants(NamedTuple):
    """Loaded once: their files may be replaced during the run, or absent on a cluster's nodes."""

    tables: list[GameGroup]
    start: Network | None
    network: Any  # the user's class, or the name of one of ours
    shaping: Any
    files: dict[str, str]  # where those of the policies' names that are paths lead
    sources: dict[str, str]  # of the user's code, for the record
    digests: dict[str, str]  # of the files

    @classmethod
    def of(
        cls, config: Config, progress: float | None = None, files: Mapping[str, str] | None = None
    ) -> Self:
        """A run that has begun gives its `progress`, and the `files` that it began with."""
        is_taught = progress is None or progress < config.teacher_until
        teacher = config.teacher if is_taught else None
        paths = _paths([*(name for name, _ in config.others), teacher or ""], config, files or {})
        start = config.start if progress is None else None
        named = {"network": config.has_own_network and config.network, "shaping": config.shaping}
        code = {setting: code_named(name, setting) for setting, name in named.items() if name}
        return cls(
            [_group(config, options, games, teacher, paths) for options, games in config.tables],
            network_named(start, config.spec, config.options) if start else None,
            code.get("network", config.network),
            code.get("shaping"),
            paths,
            {setting: source for setting in code if (source := source_of(code[setting]))},
            {name: _digest(path) for name, path in paths.items()},
        )

    def warn_of_changes(self, about: Mapping[str, Any]) -> None:
        """Since the run began, as its `run.json` has it."""
        for key, now, what in (
            ("code", self.sources, "the code of"),
            ("digests", self.digests, ""),
        ):
            first = about[key] if isinstance(about.get(key), dict) else {}
            for name in (name for name in now if first.get(name, now[name]) != now[name]):
                change = f"{what} {name} has changed since the run began".strip()
                warnings.warn(f"{change}, so this is no longer the same experiment", stacklevel=1)


def _digest(path: str) -> str:
    with suppress(OSError), policy_file(Path(split_budget(path)[0])).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""  # a folder of several, or a file that loading has refused


def _paths(names: list[str], config: Config, known: Mapping[str, str]) -> dict[str, str]:
    """A relative name means what it meant in the folder where the run began."""
    built_in = ladder(config.spec, config.options.num_players)
    paths: dict[str, str] = {}
    for name in names:
        for place in filter(None, (known.get(name), os.path.expanduser(name))):  # noqa: PTH111
            is_built_in = normalized(split_budget(name)[0]) in built_in
            if exists(split_budget(place)[0]) and not is_built_in:
                paths.setdefault(name, os.path.abspath(place))  # noqa: PTH100
    return paths


def moved_files(paths: Mapping[str, str]) -> dict[str, str]:
    """Those whose names now lead elsewhere. The rest keep the names that the user gave them."""
    here = {name: os.path.abspath(os.path.expanduser(name)) for name in paths}  # noqa: PTH100, PTH111
    return {
        name: path
        for name, path in paths.items()
        if path != here[name] and exists(split_budget(path)[0])
    }


def _group(
    config: Config, options: BaseOptions, games: int, teacher: str | None, paths: dict[str, str]
) -> GameGroup:
    def loaded(name: str, setting: str = "others") -> Policy:
        if not isinstance(name, Named):
            refuse_if_lost(name, setting)
        try:
            if isinstance(name, Named):
                policy = resolve_policy(name.given, config.spec, options)
            else:
                found = moved_files(paths).get(name, name)
                policy = load_policy(found, config.spec.id, **options.to_dict())
        except InputError as error:
            raise InputError(f"the run's {setting}: {error}") from None
        refuse_held_out(policy, name)
        return policy

    weights: Counter[str] = Counter()
    for name, weight in config.others:
        weights[name] += weight  # type: ignore[assignment]
    pool = {name: members_of(loaded(name)) for name in weights}
    others = [(member, weight) for name, weight in config.others for member in pool[name]]
    copies = [(member, weights[name]) for name in weights for member in members_of(loaded(name))]
    examiners = [(member, weight / sum(w for _, w in copies)) for member, weight in copies]
    taught_by = loaded(teacher, "teacher") if teacher else None
    if isinstance(taught_by, Pool):
        raise taught_by.refusal()
    return GameGroup(options, games, others, examiners, taught_by)
