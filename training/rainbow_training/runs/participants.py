"""The policies that a run plays with, learns from and starts from."""

from collections import Counter
from typing import NamedTuple, Self

from rainbow_agents.benchmarks.held_out_guard import refuse_held_out
from rainbow_agents.loading import load_policy
from rainbow_agents.networks.weights import Network
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.seating.policy import Policy, Pool, members_of
from rainbow_envs.support.errors import InputError
from rainbow_training.runs.config import Config
from rainbow_training.runs.warm_start import network_named


class Table(NamedTuple):
    """The games of a run that share their options."""

    options: BaseOptions
    num_envs: int
    others: list[Policy]
    #: Copies of `others`, since evaluating seeds them, each with its share of the pool.
    examiners: list[tuple[Policy, float]]
    teacher: Policy | None


class Company(NamedTuple):
    """Loaded once: their files may be replaced during the run, or absent on a cluster's nodes."""

    tables: list[Table]
    start: Network | None

    @classmethod
    def of(cls, config: Config, has_begun: bool = False) -> Self:
        tables = [_table(config, *each) for each in config.tables]
        name = None if has_begun else config.start
        return cls(tables, network_named(name, config.spec, config.options) if name else None)


def _table(config: Config, options: BaseOptions, num_envs: int) -> Table:
    def loaded(name: str, setting: str = "others") -> Policy:
        try:
            policy = load_policy(name, config.spec.id, **options.to_dict())
        except InputError as error:
            raise InputError(f"the run's {setting}: {error}") from None
        refuse_held_out(policy, name)
        return policy

    counts = Counter(config.others)
    pool = {name: loaded(name) for name in counts}
    members = [(each, count) for name, count in counts.items() for each in members_of(loaded(name))]
    examiners = [(each, count / sum(count for _, count in members)) for each, count in members]
    teacher = loaded(config.teacher, "teacher") if config.teacher else None
    if isinstance(teacher, Pool):
        raise teacher.refusal()
    return Table(options, num_envs, [pool[name] for name in config.others], examiners, teacher)
