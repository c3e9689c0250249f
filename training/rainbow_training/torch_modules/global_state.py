"""Devices, and the process-wide state that SB3 and torch draw on."""

import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import torch
from stable_baselines3.common.utils import get_device

from rainbow_envs.support.errors import InputError
from rainbow_training.errors import in_brief


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=get_device() if device == "auto" else device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"device {device!r} cannot be used ({reason}); try cpu") from None


def usable_device(device: str) -> str:
    """`auto` is a GPU if there is one that works."""
    if device != "auto" or get_device().type == "cpu":
        return "cpu" if device == "auto" else device
    try:
        torch.ones(2, 2, device=get_device()).mm(torch.ones(2, 2, device=get_device())).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        warn_of_gpu_failure(error)
        return "cpu"
    return str(get_device())


def warn_of_gpu_failure(error: Exception) -> None:
    reason = in_brief(error)
    warnings.warn(f"the GPU failed ({reason}), so training continues on the CPU", stacklevel=1)


@contextmanager
def borrowed_globals(device: str) -> Iterator[None]:
    """Afterwards the global generators and torch's settings are as the caller left them."""
    kind = get_device(device).type
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        if kind != "cpu":
            devices = range(torch.get_device_module(kind).device_count())
            forked = ExitStack()
            forked.enter_context(torch.random.fork_rng(devices, device_type=kind))
            restore.callback(_close_unless_failed, forked)
        yield


def _close_unless_failed(forked: ExitStack) -> None:
    with suppress(RuntimeError):  # a GPU that has failed refuses every call
        forked.close()


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Chances and Adam's moments decay to numbers so tiny that a CPU is very slow on them."""
    was_flushing = sys.float_info.min / 2 == 0  # torch has no way to ask
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


def seed_globals(seed: int, device: str) -> None:
    """As SB3's `set_random_seed`, which would also seed every GPU for a run on the CPU."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if get_device(device).type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.manual_seed(seed)
