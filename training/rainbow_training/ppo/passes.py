"""Passes through the network, which a CPU's threads share.

The rows are cut into slices that fit a core's caches, and each thread takes whole slices. The cuts
depend on torch's number of threads, and the results only on the cuts.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from rainbow_agents.celestial_rainbows.sparse_table import SparseTable
from rainbow_agents.networks.sparse import SparseForward
from rainbow_training.ppo.gpu import half_precision
from rainbow_training.ppo.policy import RainbowPolicy
from rainbow_training.sb3.weights import tensors_of
from rainbow_training.torch_modules.cpu_layers import cpu_forwards, using
from rainbow_training.torch_modules.global_state import flushing_denormals
from rainbow_training.torch_modules.memory import Past

Job = TypeVar("Job")
T = TypeVar("T")

ROWS_IN_CACHE, FEWEST_ROWS = 1024, 256  # of a slice


class Passes:
    def __init__(self, policy: RainbowPolicy, device: torch.device) -> None:
        self._policy, self._device = policy, device
        self._forwards = cpu_forwards(policy) if device.type == "cpu" else {}
        #: For training and for play, once a pass has shown it: whether passes leave no trace.
        self._is_pure: dict[bool, bool] = {}
        self._threads, self._cut_for, self._bfloat16 = 1, 1, False

    @contextmanager
    def sharing(self, rows: int, threads: int | None, bfloat16: bool) -> Iterator[None]:
        """Around passes of so many rows. Threads that have no slice are left to torch."""
        usual = torch.get_num_threads()
        self._threads, self._cut_for, self._bfloat16 = threads or usual, max(usual, 2), bfloat16
        with _libraries().limit(limits=1, user_api="blas"):
            try:
                _give_torch(max(1, min(usual, self._threads // self.count_slices(rows))))
                yield
            finally:
                _give_torch(usual)

    def count_slices(self, rows: int) -> int:
        """One, if the network has dropout, a batch norm, or anything else that order matters to."""
        if self._device.type != "cpu" or not self._is_pure.get(self._policy.training):
            return 1
        return max(1, round(rows / ROWS_IN_CACHE), min(self._cut_for, rows // FEWEST_ROWS))

    def map(self, work: Callable[[Job], T], jobs: Sequence[Job]) -> list[T]:
        """`work` of each job, in order."""
        with using(self._forwards):
            if self._policy.training in self._is_pure or self._device.type != "cpu":
                return self._shared_out(work, jobs)
            before, _held = _traces(self._policy)
            results = self._shared_out(work, jobs)
            self._is_pure[self._policy.training] = before == _traces(self._policy)[0]
            return results

    def outputs(
        self, observations: Tensor, past: Past | None, states: Tensor, seats: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The logits and the values. With a centralized critic, also the network's own values."""
        with half_precision(self._device, self._bfloat16):
            logits, values = self._policy.outputs(observations, past)
            if (critic := self._policy.critic) is None:
                return logits, values, None
            return logits, values.detach() + critic(observations, states, seats), values

    def sparse_copy(self) -> SparseForward | None:
        """The `table` network as it is now, in the kernels that saved ones play with."""
        policy = self._policy
        is_plain = not (policy.state_size or policy.critic or self._bfloat16)
        if policy.architecture != "table" or self._device.type != "cpu" or not is_plain:
            return None
        with np.errstate(all="ignore"):  # what is not finite is found in the outputs
            return SparseTable(tensors_of(policy, with_value=True))

    def _shared_out(self, work: Callable[[Job], T], jobs: Sequence[Job]) -> list[T]:
        results: list[Any] = [None] * len(jobs)
        unclaimed = iter(range(len(jobs)))
        has_gradients, threads = torch.is_grad_enabled(), torch.get_num_threads()

        def take_part() -> None:
            _give_torch(threads)
            with torch.set_grad_enabled(has_gradients), flushing_denormals():
                for index in unclaimed:
                    results[index] = work(jobs[index])

        helpers = [_helpers().submit(take_part) for _ in range(min(self._threads, len(jobs)) - 1)]
        try:
            take_part()
        finally:  # a helper that a busy machine has not yet started is not waited for
            wait(helpers := [helper for helper in helpers if not helper.cancel()])
        for helper in helpers:
            helper.result()
        return results


def _give_torch(threads: int) -> None:
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def _traces(policy: RainbowPolicy) -> tuple[list[Any], list[Any]]:
    """What a pass could change: torch's generator, and the modules' buffers and attributes.

    The attributes are returned too, since their ids tell them apart only while they are held.
    """
    tensors = torch.get_rng_state(), *policy.buffers()
    attributes = [value for module in policy.modules() for value in vars(module).values()]
    return [*map(id, attributes), *(tensor.tolist() for tensor in tensors)], attributes


_helpers, _libraries = cache(ThreadPoolExecutor), cache(ThreadpoolController)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)
