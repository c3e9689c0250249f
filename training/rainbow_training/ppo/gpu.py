"""What only a GPU uses: games that stay on it, and CUDA graphs."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import get_device
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from rainbow_envs import make_batch
from rainbow_envs.adapters.rendering import Renderer
from rainbow_envs.core.batch import Seeds, Step
from rainbow_envs.core.record import Array
from rainbow_envs.seating.seat_batch import SeatStep
from rainbow_training.sb3.vec_env import Games, SelfPlayVecEnv, Turn

_WARM_UPS = 3  # calls before a capture, which compile and allocate what the work needs


class DeviceVecEnv(SelfPlayVecEnv):
    """Self-play on a batch of any device. `advance` takes and gives tensors that stay there."""

    @cached_property
    def _step(self) -> Step:
        """Every step is written over this one, so that a graph finds it again."""
        step: Step = self.batch.observe()
        return step

    @cached_property
    def _tensors(self) -> Step:
        return Step._make(map(from_dlpack, self._step))

    def advance(self, actions: Tensor) -> Turn:
        step: Any = self._tensors
        self.batch.step(actions.view(self.batch.action_shape), out=self._step)
        seats = step.player[:, None] + torch.arange(self.per_game, device=actions.device)
        ends = torch.stack([step.terminated | step.truncated, step.truncated])
        done, truncated = ends[..., None].expand(-1, -1, self.per_game).flatten(1)
        return Turn(
            step.observation.view(self.num_envs, -1),
            step.action_mask.view(self.num_envs, -1),
            seats.flatten(),
            step.reward.flatten(),
            done,
            truncated,
            step.score.flatten(),
            step.final_observation.view(self.num_envs, -1),
        )

    # As a VecEnv it copies to the host. That waits, and raises if an action was illegal.

    def _deal(self, seed: Seeds, games: Games | None) -> SeatStep:
        self._scores = np.zeros(self.num_envs, np.int8)
        return super()._deal(seed, games)

    def _by_env(self, step: Step) -> SeatStep:
        return super()._by_env(Step._make(map(np.asarray, step)))

    def _play(self, actions: Array) -> tuple[SeatStep, Array]:
        step = self.batch.step(actions.reshape(self.batch.action_shape))
        return self._by_env(step), np.asarray(step.final_observation).reshape(self.num_envs, -1)

    def _current_masks(self) -> Array:
        return self._by_env(self.batch.observe()).action_mask


def plays_on(device: str) -> bool:
    """Whether games can be played on this GPU, which takes the `cuda` extra."""
    if get_device(device).type != "cuda":
        return False
    if find_spec("numba_cuda") is None:
        warnings.warn('the games run on the CPU; for the GPU: pip install ".[cuda]"', stacklevel=1)
    return find_spec("numba_cuda") is not None


def device_vec_env(game: str, num_envs: int, device: str, options: dict[str, Any]) -> DeviceVecEnv:
    batch = make_batch(game, num_envs, device=get_device(device), **options)
    return DeviceVecEnv(batch, True, Renderer(None, None, batch.options.num_players))


class Graphs:
    """Runs some work, and on a GPU replays it from then on, which spares launching each kernel.

    The work never waits for the host, and what changes between calls lies in tensors that stay put.
    """

    def __init__(self, device: torch.device, enabled: bool = True) -> None:
        self._device, self.enabled = device, enabled and device.type == "cuda"
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        self._calls: Counter[Hashable] = Counter()

    def run(self, key: Hashable, work: Callable[[], object]) -> None:
        if not self.enabled:
            work()
            return
        with torch.cuda.device(self._device):
            self._calls[key] += 1
            if self._calls[key] <= _WARM_UPS:
                self._warm_up(work)
                return
            if key not in self._graphs:
                pool = next((graph.pool() for graph in self._graphs.values()), None)
                with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), pool, self._side_stream):
                    work()
                self._graphs[key] = graph
            self._graphs[key].replay()

    @cached_property
    def _side_stream(self) -> torch.cuda.Stream:
        """torch's own for capturing is one for the process, on the first GPU that it used."""
        return torch.cuda.Stream(self._device)

    def _warm_up(self, work: Callable[[], object]) -> None:
        self._side_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._side_stream):
            work()
        torch.cuda.current_stream().wait_stream(self._side_stream)


def half_precision(device: torch.device, enabled: bool) -> torch.autocast:
    """bfloat16, but not on a GPU that lacks it. Cached casts would not be made again by a graph."""
    is_gpu = device.type == "cuda"
    has_it = enabled and (torch.cuda.get_device_capability(device)[0] >= 8 if is_gpu else True)
    kind = "cuda" if has_it and is_gpu else "cpu"
    return torch.autocast(kind, torch.bfloat16, has_it, cache_enabled=False)
