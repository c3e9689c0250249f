"""Which kernel steps a batch: the one for any table, or a quicker one compiled for its options."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from rainbow_envs.core.house_rules import rules_in_force
from rainbow_envs.core.kernels import Table, step_kernel
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.jit import shortcuts
from rainbow_envs.jit.compiling import JIT_DISABLED
from rainbow_envs.jit.constants import FixedRecord

LARGE_BATCH = 1 << 14  # games
LONG_PLAY = 1 << 25  # steps of one game, which take about as long as the compile
_SHARED_CONSTANTS = ("num_players", "memory", "seats", "history")


class Stepper:
    """Shared by a process's batches of one set of options, which pay for one compile together."""

    def __init__(self, spec: GameSpec, options: BaseOptions, record: np.dtype[Any]) -> None:
        self._spec, self._options, self._record = spec, options, record
        self._steps = 0

    def kernel_for(self, games: int) -> Callable[..., bool]:
        """For one more step of this many games. Both kernels give the same results."""
        self._steps += LONG_PLAY if games >= LARGE_BATCH else games
        # A user's house rule may assign to any field, and is never cached.
        if self._steps < LONG_PLAY or JIT_DISABLED or not shortcuts.ENABLED or rules_in_force():
            return self._spec.kernels.step_many
        return self._specialized

    @cached_property
    def _specialized(self) -> Callable[..., bool]:
        spec, options = self._spec, self._options
        blank, encoding = spec.blank_state(options), spec.encoding(options)
        constants = {name: blank[name].item() for name in (*_SHARED_CONSTANTS, *spec.constants)}
        sizes = spec.num_actors(options), encoding.observation.size, encoding.num_actions
        table = Table(FixedRecord(self._record, constants), *sizes)
        return step_kernel(f"a quicker batch of {spec.title}", spec.rules, table)


stepper_for = cache(Stepper)
