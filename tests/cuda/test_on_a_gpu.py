"""What only a real GPU can show: long runs, streams, graphs, and other libraries' arrays."""

import numpy as np
import pytest

from helpers.cuda import as_rows, assert_same, needs_gpu, play_alike, twins
from helpers.docs import DOCS, blocks
from helpers.envs import BUNNY_V1, CELESTIAL, VARIANTS
from rainbow_agents import load_policy
from rainbow_envs import IllegalMoveError
from rainbow_envs.core.catalog import GAME_IDS

pytestmark = needs_gpu
STEPS = 10_000_000  # of each game
GAMES = 1001
both_kinds = pytest.mark.parametrize("game", [CELESTIAL, BUNNY_V1])


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a build of torch for CUDA")
    return torch


@pytest.mark.parametrize("game", GAME_IDS)
def test_ten_million_steps_give_the_cpus_bytes(game):
    variants = [options for name, options in VARIANTS if name == game]
    rounds = -(-STEPS // (2 * GAMES * len(variants)))
    for seed, options in enumerate(variants):
        cpu, gpu = twins(game, GAMES, seed=seed, **options)
        assert_same(cpu.reset(), gpu.reset())
        *last, _ = play_alike(cpu, gpu, rounds)
        policies = [load_policy(name, game, **options) for name in ("greedy", "heuristic")]
        for index in range(rounds):  # these reach what random play does not, such as a win
            actions = [policies[index % 2](*as_rows(step)) for step in last]
            assert_same(*actions)
            one, other = (chosen.reshape(cpu.action_shape) for chosen in actions)
            last = cpu.step(one), gpu.step(other)
            assert_same(*last)
        assert_same(cpu.state(), gpu.state())


@both_kinds
def test_torch_gives_and_takes_arrays_with_no_copy(game, torch):
    cpu, gpu = twins(game, GAMES, seed=0)
    expected, step = cpu.reset(), gpu.reset()
    for array in step:
        address = array.__cuda_array_interface__["data"][0]
        assert torch.from_dlpack(array).data_ptr() == address
        assert torch.as_tensor(array, device="cuda").data_ptr() == address
    masks = torch.from_dlpack(step.action_mask)
    for _ in range(50):
        cpu.step(expected.action_mask.argmax(-1), out=expected)
        gpu.step(masks.argmax(-1), out=step)
    assert_same(expected, step)


@pytest.mark.parametrize("library", ["cupy", "jax.numpy"])
def test_other_libraries_give_and_take_arrays(library, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    xp = pytest.importorskip(library)
    if not hasattr(xp.zeros(1), "__cuda_array_interface__"):
        pytest.skip(f"needs a build of {library} for CUDA")
    cpu, gpu = twins(CELESTIAL, GAMES, seed=0)
    expected, step = cpu.reset(), gpu.reset()
    for _ in range(50):
        masks = xp.from_dlpack(step.action_mask)
        addresses = {each.__cuda_array_interface__["data"][0] for each in (masks, step.action_mask)}
        assert len(addresses) == 1
        expected, step = cpu.step(expected.action_mask.argmax(-1)), gpu.step(masks.argmax(-1))
    assert_same(expected, step)


def test_a_step_queues_behind_the_callers_stream_without_waiting(torch):
    cpu, gpu = twins(CELESTIAL, GAMES, seed=0)
    expected, step = cpu.reset(), gpu.reset()
    masks, stream = torch.from_dlpack(step.action_mask), torch.cuda.Stream()
    actions = torch.full((GAMES,), -1, device="cuda")
    with torch.cuda.stream(stream):
        legal = masks.argmax(-1)
        torch.cuda.synchronize()
        torch.cuda._sleep(2_000_000_000)  # cycles; a step on another stream would see the -1
        actions.copy_(legal)
        gpu.step(actions, out=step)
        assert not stream.query()
    assert_same(cpu.step(expected.action_mask.argmax(-1), out=expected), step)


@both_kinds
def test_a_graph_replays_samples_policies_and_steps(game, torch):
    cpu, gpu = twins(game, GAMES, seed=0)
    steps, policy = {cpu: cpu.reset(), gpu: gpu.reset()}, load_policy("greedy", game)

    def play(batch):
        batch.step(batch.sample_actions(), out=steps[batch])
        batch.step(policy(*as_rows(steps[batch])).reshape(cpu.action_shape), out=steps[batch])

    play(cpu), play(gpu)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        play(gpu)
    for _ in range(100):
        play(cpu), graph.replay()
    assert_same(*steps.values())
    cpu.reset(seed=5), gpu.reset(seed=5)
    play(cpu), graph.replay()
    assert_same(*steps.values())


def test_an_illegal_action_in_a_graph_raises_at_the_next_wait(torch):
    cpu, gpu = twins(CELESTIAL, GAMES, seed=0)
    cpu.reset()
    step, actions = gpu.reset(), torch.full((GAMES,), -1, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        gpu.step(actions, out=step)
    gpu.synchronize()
    graph.replay()
    with pytest.raises(IllegalMoveError, match="1,001 steps were refused"):
        gpu.synchronize()
    assert np.array_equal(cpu.state(), gpu.state())


def test_the_docs_code_runs(torch):
    namespace = {}
    for code in blocks(DOCS / "gpu.md", "py"):
        exec(code, namespace)
    assert np.asarray(namespace["step"].observation).any()
