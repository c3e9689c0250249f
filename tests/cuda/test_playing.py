"""Short games give the CPU's bytes, through every method: in Numba's simulator, or on a GPU."""

import copy
import pickle
import re

import numpy as np
import pytest

from helpers.cuda import as_rows, assert_same, foreign, needs_gpu_or_simulator, play_alike, twins
from helpers.docs import DOCS
from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL, VARIANTS, run_python, snapshot, variant_id
from rainbow_agents import load_policy
from rainbow_envs import IllegalMoveError, InputError, ResetNeededError, Step, make_batch
from rainbow_envs.jit.cuda import arrays
from rainbow_envs.jit.cuda.blocks import SIMULATED, STAGED_ROWS

pytestmark = needs_gpu_or_simulator
GAMES = STAGED_ROWS + 2  # a full block, and part of one
both_kinds = pytest.mark.parametrize("game", [CELESTIAL, BUNNY_V1])


def started(game, **settings):
    cpu, gpu = twins(game, GAMES, seed=7, **settings)
    assert_same(cpu.reset(), gpu.reset())
    return cpu, gpu


def on_device(batch, values):
    with batch._gpu as gpu:
        return arrays.to_device(gpu, np.asarray(values))


def test_it_has_all_that_a_batch_has():
    cpu, gpu = started(BUNNY)
    assert {name for name in dir(cpu) if not name.startswith("_")} <= set(dir(gpu))
    assert gpu.device == "cuda:0"


@pytest.mark.parametrize(("game", "options"), VARIANTS, ids=variant_id)
def test_every_option_plays_as_on_the_cpu(game, options):
    cycles = 1 if game == CELESTIAL else 9  # so that games end, and are dealt again
    cpu, gpu = started(game, **options | {"max_cycles": cycles})
    ended = 0
    while not ended:
        *last, ended = play_alike(cpu, gpu, 6)
    assert_same(cpu.state(), gpu.state())
    assert_same(cpu.scores, gpu.scores)
    for name in ("greedy", "heuristic"):
        policy = load_policy(name, game, **options)
        assert_same(policy(*as_rows(last[0])), policy(*as_rows(last[1])), name)
    assert_same(cpu.resample(1, 3), gpu.resample(1, 3))
    assert snapshot(cpu.game(GAMES - 1)) == snapshot(gpu.game(GAMES - 1))


@pytest.mark.parametrize(
    ("game", "options"),
    [
        (CELESTIAL, {"num_players": 2, "cards_per_color": 3, "reward": "cards"}),
        (BUNNY_V1, {"num_players": 3, "cards_per_color": 1, "reward": "cards", "pad_to": 4}),
    ],
    ids=variant_id,
)
def test_a_policy_plays_whole_games_into_one_step(game, options):
    cpu, gpu = twins(game, GAMES, seed=0, **options)
    one, other = cpu.reset(), gpu.reset()
    policy, ended = load_policy("heuristic", game, **options), 0
    while ended < 2:
        cpu.step(policy(*as_rows(one)).reshape(cpu.action_shape), out=one)
        assert gpu.step(policy(other.observation, other.action_mask), out=other) is other
        assert_same(one, other)
        ended += one.terminated.sum()


@both_kinds
def test_games_stand_still_until_they_are_restarted(game):
    cpu, gpu = started(game, auto_reset=False, max_cycles=1, num_players=2)
    where = np.arange(GAMES) % 2 == 0
    actions = cpu.sample_actions()
    gpu.sample_actions()
    actions[~where] = -1
    assert_same(cpu.step(actions, where=where), gpu.step(actions, where=on_device(gpu, where)))
    last, _, _ = play_alike(cpu, gpu, 12)
    assert last.truncated.all()
    assert_same(cpu.restart(where), gpu.restart(where))
    play_alike(cpu, gpu, 1)
    assert_same(cpu.observe(), gpu.observe())


@both_kinds
def test_every_way_to_start(game):
    cpu, gpu = started(game, history=2)
    play_alike(cpu, gpu, 3)
    positions = [cpu.game(index) for index in reversed(range(GAMES))]
    seeds = [2**64 - 1 - 3 * index for index in range(GAMES)]
    ways = [{}, {"seed": 2**64 - 2}, {"seed": seeds}, {"positions": positions}]
    for way in [*ways, {"positions": positions[0].to_dict()}]:
        assert_same(cpu.reset(**way), gpu.reset(**way))
        play_alike(cpu, gpu, 1)
    assert_same(cpu.resample(0, seeds), gpu.resample(0, seeds))


@both_kinds
def test_any_seat_can_be_observed(game):
    cpu, gpu = started(game)
    games, seats = [GAMES - 1, 0, 0], [3, 1, 2]
    assert_same(cpu.observe_seats(games, seats), gpu.observe_seats(games, seats))
    assert_same(cpu.observe_seats(games, seats), gpu.observe_seats(on_device(gpu, games), seats))
    assert_same(cpu.observe_seats([], []), gpu.observe_seats([], []))


@both_kinds
@pytest.mark.parametrize("copier", [copy.copy, lambda batch: pickle.loads(pickle.dumps(batch))])
def test_a_copy_goes_on_identically_and_apart(game, copier):
    cpu, gpu = twins(game, GAMES, seed=1, history=3)
    gpu = copier(gpu)
    assert_same(cpu.reset(), gpu.reset())
    play_alike(cpu, gpu, 2)
    twin, cpu_twin = copier(gpu), cpu.clone()
    play_alike(cpu, gpu, 2)
    play_alike(cpu_twin, twin, 2)


@both_kinds
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.uint8, np.uint64])
def test_actions_may_be_any_whole_numbers_and_strided(game, dtype):
    cpu, gpu = started(game)
    actions = cpu.sample_actions()
    wide = np.stack([actions, actions + 1], -1).astype(dtype)
    given = foreign(on_device(gpu, wide), shape=actions.shape, strides=wide.strides[:-1])
    assert_same(cpu.step(actions), gpu.step(given))
    actions = cpu.sample_actions()
    assert_same(cpu.step(actions), gpu.step(on_device(gpu, actions.astype(dtype))))


@both_kinds
def test_out_may_be_another_librarys_arrays_at_any_address(game):
    cpu, gpu = started(game)
    out = cpu.observe()
    moved = []
    for array in out:
        room = on_device(gpu, np.zeros(array.size + 2, array.dtype))
        address = room.__cuda_array_interface__["data"][0] + array.itemsize
        moved.append((room, foreign(room, shape=array.shape, data=(address, False))))
    actions = cpu.sample_actions()
    cpu.step(actions, out=out)
    gpu.step(actions, out=Step(*(given for _, given in moved)))
    for array, (room, _) in zip(out, moved, strict=True):
        assert np.asarray(room).tolist() == [0, *array.ravel().tolist(), 0]


WAITS = {
    "synchronize": lambda batch, step: batch.synchronize(),
    "asarray": lambda batch, step: np.asarray(step.reward),
    "game": lambda batch, step: batch.game(0),
    "clone": lambda batch, step: batch.clone(),
    "reset": lambda batch, step: batch.reset(),
    "resample": lambda batch, step: batch.resample(0),
}


@both_kinds
@pytest.mark.parametrize("wait", WAITS)
def test_an_illegal_action_stops_its_game_and_raises_at_the_next_wait(game, wait):
    cpu, gpu = started(game)
    actions, masks = cpu.sample_actions(), cpu.observe().action_mask
    last = (GAMES - 1, -1)[: actions.ndim]
    actions[last] = {"game": -1, "clone": 1 << 40}.get(wait, masks[last].argmin())
    with pytest.raises(IllegalMoveError) as on_cpu:
        cpu.step(actions)
    expected = cpu.step(actions, where=np.arange(GAMES) < GAMES - 1)
    step = gpu.step(actions)
    later = cpu.sample_actions()
    after = cpu.step(later), gpu.step(later)  # the reason is that of the game as it was
    with pytest.raises(IllegalMoveError, match=f"^{re.escape(str(on_cpu.value))}$"):
        WAITS[wait](gpu, step)
    assert_same(expected, step)
    assert_same(*after)
    assert_same(cpu.state(), gpu.state())


def test_many_illegal_actions_are_counted():
    _, gpu = started(CELESTIAL)
    gpu.step(np.full(GAMES, -1))
    with pytest.raises(IllegalMoveError, match=f"{GAMES} steps were refused in all"):
        gpu.synchronize()


def test_bad_input_is_refused_before_any_kernel_runs():
    with pytest.raises(ResetNeededError):
        make_batch(CELESTIAL, GAMES, device="cuda").sample_actions()
    cpu, gpu = started(CELESTIAL)
    actions, step = cpu.sample_actions(), gpu.observe()
    for bad in (actions[1:], actions * 1.0, "x", step.reward, step.action_mask):
        with pytest.raises(IllegalMoveError, match="must be whole numbers of shape"):
            gpu.step(bad)
    read_only = foreign(step.player, data=(step.player.__cuda_array_interface__["data"][0], True))
    for message, bad in {
        "where must be": {"where": step.player},
        "must be a Step": {"out": tuple(step)},
        "out.observation must be": {"out": cpu.observe()},
        "out.score must be": {"out": step._replace(score=step.reward)},
        "out.player must not be read-only": {"out": step._replace(player=read_only)},
        "share memory": {"out": step._replace(score=step.player)},
    }.items():
        with pytest.raises(InputError, match=message):
            gpu.step(actions, **bad)
    for games in ([GAMES], on_device(gpu, [-1]), step.reward):
        with pytest.raises(InputError, match="games must be a list"):
            gpu.observe_seats(games, [0])
    with pytest.raises(InputError, match="a seed or positions"):
        gpu.reset(1, positions=cpu.game(0))
    with pytest.raises(TypeError, match="no arithmetic"):
        assert step.player == 0
    policy = load_policy("greedy", CELESTIAL)
    with pytest.raises(InputError, match="expected rows of"):
        policy(step.action_mask, step.action_mask)
    with pytest.raises(InputError, match="must be there too"):
        policy(np.asarray(step.observation), step.action_mask)
    assert_same(cpu.state(), gpu.state())


def test_a_policy_takes_floats_and_booleans_of_another_library():
    cpu, gpu = started(CELESTIAL)
    step, policy = cpu.observe(), load_policy("heuristic", CELESTIAL)
    given = step.observation.astype(np.float32), step.action_mask.astype(bool)
    assert_same(policy(*step[:2]), policy(*(foreign(on_device(gpu, each)) for each in given)))


def test_torch_shares_a_steps_memory_and_keeps_it_alive():
    torch = pytest.importorskip("torch")
    if not SIMULATED and not torch.cuda.is_available():
        pytest.skip("needs a build of torch for CUDA")
    cpu, gpu = started(BUNNY)
    expected, step = cpu.observe(), gpu.observe()
    tensors = [torch.from_dlpack(array) for array in step]
    actions = cpu.sample_actions()
    cpu.step(actions, out=expected)
    gpu.step(actions, out=step)
    del step, gpu
    assert_same(expected, Step(*(tensor.cpu().numpy() for tensor in tensors)))


def test_a_house_rule_is_played():
    script = f"""
import runpy
from helpers.cuda import assert_same, twins
example = runpy.run_path({str(DOCS / "examples" / "house_rule.py")!r})
cpu, gpu = twins("{CELESTIAL}", 1, num_players=2)
assert_same(*(batch.reset(positions=example["position"]) for batch in (cpu, gpu)))
action = [cpu.encoding.action_from_text("power prism")]
assert_same(cpu.step(action), gpu.step(action))
print(gpu.game(0).view(0).next_color)
"""
    done = run_python("-c", script, cwd=DOCS.parent / "tests", NUMBA_DISABLE_JIT=int(SIMULATED))
    assert done.stdout.endswith("\nyellow\n")
