"""A run's whole state in one safetensors file. SB3's own format is a pickle, so it is not used."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from rainbow_agents.networks.tensors import Tensors, read_tensors, write_tensors
from rainbow_envs.support.checks import items, number, table, whole_number
from rainbow_envs.support.errors import InputError
from rainbow_training.runs.config import Config
from rainbow_training.runs.evaluation_log import COLUMNS, Row
from rainbow_training.runs.limits import checkpoint_limit


@dataclass
class RunState:
    steps: int = 0
    seconds: float = 0.0
    updates: int = 0
    snapshots_taken: int = 0
    evaluations_due: int = 0  # how many of the run's evaluations have come round
    policies_kept: int = 0  # and of `keep_checkpoints`
    history: list[Row] = field(default_factory=list)  # one row an evaluation
    held_out: str = "validation"  # names their deals; runs of version 1 all have these
    meets_pool: bool = False  # or else, as in released runs, its first partner or `greedy`

    def __post_init__(self) -> None:
        for name in ("steps", "updates", "snapshots_taken", "evaluations_due", "policies_kept"):
            whole_number(getattr(self, name), name, 0, 2**63)
        number(self.seconds, "seconds", 0, 1e12)
        for row in items(self.history, "history", 0, 10**7):
            table(row, "each evaluation", COLUMNS[:-1], COLUMNS[-1:])

    def progress(self, config: Config) -> float:
        """The share of the budget that is spent."""
        if config.steps is not None:
            return self.steps / config.steps
        return self.seconds / (60 * (config.minutes or 0))


@dataclass(frozen=True)
class Checkpoint:
    arrays: Tensors
    state: RunState
    config: dict[str, Any] | None  # version 1 holds neither of these
    house_rules: dict[str, str] | None

    @classmethod
    def read(cls, path: Path, config: Config) -> Self:
        arrays, header = read_tensors(path, checkpoint_limit(config))
        try:
            state = RunState(**header["run"])
        except (KeyError, TypeError, InputError) as error:
            raise InputError(f"{path} does not hold a checkpoint: {error}") from None
        # A user's network may keep an infinite mask, and its optimizer would show a divergence.
        own = "optimizer/" if config.has_own_network else ""
        if not all(np.isfinite(arrays[name]).all() for name in arrays if name.startswith(own)):
            raise InputError(f"{path} holds values that are not finite: that training diverged")
        return cls(arrays, state, header.get("config"), header.get("house_rules"))


def write_checkpoint(path: Path, arrays: Tensors, state: RunState, config: Config) -> None:
    header = {"kind": "checkpoint", "run": asdict(state), "config": config.to_dict()}
    header["house_rules"] = config.house_rules
    write_tensors(path, arrays, header, checkpoint_limit(config))
