"""Which policies play inside the kernel, and the arrays that it needs for the other seats."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from rainbow_envs.core.options import BaseOptions, without_additions
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.kernel import UNCHOSEN, Choose, Others
from rainbow_envs.seating.tables import Tables


class CompiledPolicy(ABC):
    """A policy that a kernel may play without calling it.

    It is a class and not an attribute, which a wrapper's `__getattr__` would pass on as its own.
    """

    reads_observation: ClassVar[bool] = True  # or else it chooses from the mask alone

    @abstractmethod
    def chooser(self, spec: GameSpec, options: BaseOptions) -> Choose | None:
        """A compiled function that chooses just as a call would here, or else `None`.

        It is given the arrays of this table without its `history`, `foresight` and `pad_to`.
        """


def compiled_choosers(tables: Tables) -> list[Choose]:
    """One for each policy, or none: the rest would be asked in another order, and so draw anew."""
    spec, options = tables.batch.spec, tables.batch.options
    policies = [seated.policy for seated in tables.seated]
    offered = [each.chooser(spec, options) for each in policies if isinstance(each, CompiledPolicy)]
    choosers = [chooser for chooser in offered if chooser is not None]
    return choosers if len(choosers) == len(policies) else []


def distinct(choosers: Sequence[Choose]) -> tuple[Choose, ...]:
    """In one order, so that all pools of the same policies share a kernel."""
    return tuple(sorted(set(choosers), key=lambda chooser: chooser.__qualname__))


def others_at(tables: Tables, choosers: Sequence[Choose]) -> Others:
    spec, options, table = tables.batch.spec, tables.batch.options, tables.batch.encoding
    plain = spec.encoding(replace(without_additions(options), pad_to=None))
    slots = tables.batch.num_envs, spec.num_actors(options)
    return Others(
        chosen=np.full(slots, UNCHOSEN, np.int64),
        observation=np.zeros((*slots, table.observation.size), np.int8),
        action_mask=np.zeros((*slots, table.num_actions), np.int8),
        seating=tables.seating,
        chooser_of=np.array([distinct(choosers).index(each) for each in choosers], np.int64),
        plain_size=plain.observation.size,
        from_plain=np.array([table.action_names.index(name) for name in plain.action_names]),
    )
