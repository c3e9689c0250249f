"""What is asked of the driver, and in which order, seen by one that only takes notes."""

import gc
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings.driver import CUresult
from cuda.core.utils import StridedMemoryView

from helpers.cuda import foreign, needs_compiler
from helpers.envs import BUNNY
from rainbow_agents import load_policy
from rainbow_envs import DeviceError, InputError, make_batch
from rainbow_envs.jit.cuda.driver import DEFAULT_STREAM, Gpu

pytestmark = needs_compiler
WAITING = {"cuCtxSynchronize", "cuMemcpyDtoH", "cuMemcpyHtoDAsync", "cuMemFree"}


@pytest.fixture
def batch(noted, monkeypatch):
    monkeypatch.setattr("rainbow_envs.jit.cuda.compiling.load_or_compile", lambda *args: b"")
    batch = make_batch(BUNNY, 100, device="cuda")
    batch.reset()
    noted.calls.clear()
    noted.launches.clear()
    return batch


def address(array):
    return array.__cuda_array_interface__["data"][0]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"failures": {"cuInit": CUresult.CUDA_ERROR_NO_DEVICE}}, "no NVIDIA GPU was found"),
        ({"failures": {"cuInit": CUresult.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH}}, "DRIVER_MISMATCH"),
        ({"failures": {"cuCtxSynchronize": CUresult.CUDA_ERROR_UNKNOWN}}, "cuCtxSynchronize gave"),
        ({"version": 11080}, "runs CUDA 11, not 1[23]: update it"),
        ({"capability": (7, 0)}, "compute capability 7.0"),
        ({"room": 1 << 20}, "out of memory: lower num_envs"),
    ],
)
def test_a_fault_gives_one_line(fault, message, noted):
    vars(noted).update(fault)
    with pytest.raises(DeviceError, match=message) as caught:
        make_batch(BUNNY, 10_000, device="cuda")
    assert "\n" not in str(caught.value)


def test_a_gpu_is_chosen_by_number_or_is_the_current_one(noted):
    assert make_batch(BUNNY, 1, device="cuda:1").device == "cuda:1"
    assert noted.named("cuDeviceGet") == [(1,)]
    noted.current = 1
    assert make_batch(BUNNY, 1, device="cuda").device == "cuda:1"
    noted.failures["cuCtxGetDevice"] = CUresult.CUDA_ERROR_INVALID_CONTEXT
    assert make_batch(BUNNY, 1, device="cuda").device == "cuda:0"
    with pytest.raises(DeviceError, match="no cuda:2: the last GPU is cuda:1"):
        make_batch(BUNNY, 1, device="cuda:2")


def test_an_array_on_another_gpu_is_refused(batch):
    other = make_batch(BUNNY, 100, device="cuda:1")
    other.reset()
    with pytest.raises(InputError, match="actions is on cuda:0: move it to cuda:1"):
        other.step(batch.sample_actions())


def test_playing_never_waits_and_soon_stops_allocating(batch, noted):
    policy, step = load_policy("greedy", BUNNY), batch.observe()
    policy(step.observation, step.action_mask)
    noted.calls.clear()
    allocations = []
    for _ in range(4):
        step = batch.step(policy(step.observation, step.action_mask), where=step.terminated)
        batch.step(foreign(batch.sample_actions()))
        batch.restart(step.truncated), batch.state(), batch.scores
        allocations.append(len(noted.named("cuMemAlloc")))
    assert not WAITING & {call[0] for call in noted.calls}
    assert allocations[1] == allocations[3]


def test_a_step_with_out_is_one_launch(batch, noted):
    step, actions = batch.observe(), batch.sample_actions()
    noted.calls.clear()
    batch.step(actions, out=step)
    assert len(noted.named("cuLaunchKernel")) == 1
    assert not noted.named("cuMemAlloc") + noted.named("cuMemsetD8Async")


def test_work_goes_to_the_callers_stream(batch, noted, monkeypatch):
    current = SimpleNamespace(cuda_stream=0, ptr=0)
    cuda = SimpleNamespace(is_initialized=lambda: True)
    cuda.current_stream = cuda.get_current_stream = lambda index: current
    for library in ("torch", "cupy"):
        monkeypatch.setitem(sys.modules, library, SimpleNamespace(cuda=cuda))

    def stream_used():
        batch.observe()
        assert noted.named("cuMemsetD8Async")[-1][-1] == noted.launches[-1].stream
        return noted.launches[-1].stream

    assert stream_used() == DEFAULT_STREAM
    current.ptr = 20
    assert stream_used() == 20
    current.cuda_stream = 30
    assert stream_used() == 30
    for chosen in (40, SimpleNamespace(ptr=40), SimpleNamespace(__cuda_stream__=lambda: (0, 40))):
        batch.stream = chosen
        assert stream_used() == 40
    with pytest.raises(InputError, match="stream must be"):
        batch.stream = "fast"


def test_memory_is_used_again_only_when_free_and_on_its_own_stream(batch):
    scores = batch.scores
    first, capsule = address(scores), scores.reshape(-1).__dlpack__()
    del scores
    other = batch.scores
    assert address(other) != first
    del capsule
    batch.stream = 40
    assert address(batch.scores) != first
    batch.stream = None
    assert address(batch.scores) == first


def test_spare_memory_is_freed_when_it_runs_short_and_the_rest_at_the_end(batch, noted):
    played = make_batch(BUNNY, 1000, device="cuda")
    before = set(noted.memory)
    played.reset()
    noted.room = sum(map(len, noted.memory.values()))
    played.state()
    assert noted.named("cuMemFree")
    gc.disable()  # no cycle may hold it
    del played
    gc.enable()
    assert set(noted.memory) < before


def test_a_graph_keeps_its_memory_and_refuses_what_it_cannot_replay(batch, noted):
    batch.stream = noted.capturing = 40
    assert address(batch.sample_actions()) != address(batch.sample_actions())
    step = batch.step(batch.sample_actions())
    for call in (
        batch.reset,
        lambda: np.asarray(step.reward),
        lambda: batch.step(np.zeros(batch.action_shape, int)),
        lambda: load_policy("greedy", BUNNY)(step.observation, step.action_mask),
    ):
        with pytest.raises(DeviceError, match="a CUDA graph cannot"):
            call()
    step.reward.__dlpack__(stream=50)
    assert not (WAITING | {"cuEventRecord"}) & {call[0] for call in noted.calls}


def test_dlpack_describes_the_array_and_orders_the_takers_stream(batch, noted):
    for array in batch.observe():
        view = StridedMemoryView.from_dlpack(array, stream_ptr=-1)
        assert (view.ptr, view.shape, view.dtype) == (address(array), array.shape, array.dtype)
        assert (view.is_device_accessible, view.device_id) == (True, 0)
    array.__dlpack__(stream=None), array.__dlpack__(stream=DEFAULT_STREAM)
    assert not noted.named("cuEventRecord")
    array.__dlpack__(stream=50, max_version=(1, 0))
    ((event, recorded_on),) = noted.named("cuEventRecord")
    assert (recorded_on, noted.named("cuStreamWaitEvent")) == (DEFAULT_STREAM, [(50, event, 0)])
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(1, 0))


def test_anothers_array_is_awaited_and_held_until_the_step_is_done(batch, noted):
    class Actions:
        __cuda_array_interface__ = foreign(batch.sample_actions()).__cuda_array_interface__

        def __dlpack__(self, stream):
            asked.append(stream)

    asked, actions, noted.is_busy, batch.stream = [], Actions(), True, 40
    batch.step(actions)
    assert asked == [40]
    held = weakref.ref(actions)
    del actions
    batch.step(foreign(batch.sample_actions(), stream=50))
    assert noted.named("cuStreamWaitEvent")[-1][0] == 40
    assert held()
    noted.is_busy = False
    batch.observe()
    assert not held()
    assert len(noted.named("cuEventCreate")) == len(noted.named("cuEventDestroy"))


def test_torchs_actions_are_awaited_whichever_gpu_is_current(batch, noted, monkeypatch):
    other = make_batch(BUNNY, 100, device="cuda:1")
    other.reset()

    class Tensor:
        __cuda_array_interface__ = foreign(other.sample_actions()).__cuda_array_interface__

        def __dlpack__(self, stream):
            raise BufferError("Can't export tensors on a different CUDA device index")

    cuda = SimpleNamespace(is_initialized=lambda: True)
    cuda.current_stream = lambda index: SimpleNamespace(cuda_stream=30 + index)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, Tensor=Tensor))
    monkeypatch.setattr(Gpu, "index_at", staticmethod(lambda address: 1))
    other.stream = 40
    noted.calls.clear()
    other.step(Tensor())
    event, recorded_on = noted.named("cuEventRecord")[0]
    assert (recorded_on, noted.named("cuStreamWaitEvent")) == (31, [(40, event, 0)])
