"""A worker's side of `jobs.py`. It tells the driver how the run goes, and stops when asked."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from rainbow_agents.workers.packing import unpack
from rainbow_agents.workers.pool import is_asked_to_stop, tell_parent
from rainbow_envs.support.signals import deferring_signals
from rainbow_training.runs.cargo import Cargo
from rainbow_training.runs.config import Config
from rainbow_training.runs.progress import Status
from rainbow_training.runs.starting import Session

if TYPE_CHECKING:
    from rainbow_training.runs.trainer import Trainer

_STATUS_SECONDS = 0.2
_FAIR_SHARE = 0.75  # of a core; saving waits for the disk
_SECONDS_TO_JUDGE = 2.0  # the least over which a share means anything


class Order(NamedTuple):
    name: str
    config: Config
    cargo: Cargo
    work: Callable[[Session], Any]
    cores: int


class Warned(NamedTuple):
    text: str
    category: type[Warning]
    filename: str
    line: int


def get_ready(packed: bytes) -> bool:
    """A worker's first task, which shows that it can load an order. True if it has a GPU."""
    warnings.showwarning = _pass_on
    if unpack(packed).config.device == "cpu":
        return False
    from stable_baselines3.common.utils import get_device

    return get_device().type != "cpu"


def carry_out(packed: bytes) -> Any:
    """Its messages are a `Status`, a `Warned`, or `None` once the folder holds the new run."""
    told_at = -math.inf
    clocks: list[tuple[float, float]] = []

    def should_stop(trainer: "Trainer") -> bool:
        nonlocal told_at
        clocks[1:] = [(now := time.monotonic(), time.process_time())]  # the first and the latest
        if now - told_at >= _STATUS_SECONDS:
            told_at = now
            tell_parent(Status.of(trainer))
        return signalled.is_set() or is_asked_to_stop()

    # A terminal or a scheduler signals the driver's workers too.
    with deferring_signals(absorb=True) as signalled:
        order: Order = unpack(packed)
        session = order.cargo.session(order.config, order.cores)
        result = order.work(
            replace(session, should_stop=should_stop, on_begun=lambda: tell_parent(None))
        )
    if order.config.minutes and clocks:
        _warn_if_crowded(order.name, *(b - a for a, b in zip(clocks[0], clocks[-1], strict=True)))
    return result


def _warn_if_crowded(name: str, seconds: float, seconds_worked: float) -> None:
    if seconds >= _SECONDS_TO_JUDGE and (share := seconds_worked / seconds) < _FAIR_SHARE:
        warnings.warn(
            f"{name} had only {share:.0%} of a core, so it learned less in its minutes; "
            "lower workers, or give steps",
            stacklevel=1,
        )


def _pass_on(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: object = None,
    line: object = None,
) -> None:
    tell_parent(Warned(str(message), category, filename, lineno))
