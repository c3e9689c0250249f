"""The policies that a run plays with."""

from typing import NamedTuple, Self

from rainbow_agents.loading import load_policy
from rainbow_envs.seating.policy import Policy
from rainbow_training.runs.config import Config


class Company(NamedTuple):
    """Loaded once: their files may be replaced during the run, or absent on a cluster's nodes."""

    others: list[Policy]
    examiner: Policy | None  # beside which it is evaluated: a copy, since evaluating seeds it

    @classmethod
    def of(cls, config: Config) -> Self:
        def loaded(name: str) -> Policy:
            return load_policy(name, config.spec.id, **config.options.to_dict())

        examiner = config.evaluation_others
        return cls([*map(loaded, config.others)], None if examiner is None else loaded(examiner))
