"""What the trainers that use torch share."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from rainbow_training.torch_modules.global_state import borrowed_globals, seed_globals


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """And on one thread. These networks gain little from more, and crawl on a busy machine."""
    with borrowed_globals(device), threadpool_limits(1, "blas"):
        seed_globals(seed, device)
        torch.set_num_threads(1)
        yield


def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor, rate: float) -> None:
    optimizer.param_groups[0]["lr"] = rate
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
