"""Every kernel becomes PTX and then machine code, with no GPU, and is cached soundly."""

import re

import numba
import numpy as np
import pytest

from helpers.cuda import as_rows, foreign, needs_compiler
from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL
from rainbow_agents import load_policy
from rainbow_envs import DeviceError, celestial_rainbows_v0, make_batch
from rainbow_envs.celestial_rainbows.state import TITLE
from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_envs.core.house_rules import adopt
from rainbow_envs.cuda import kernels as cuda_kernels
from rainbow_envs.jit import cache
from rainbow_envs.jit.cuda import arrays, driver, launching
from rainbow_envs.jit.cuda.blocks import SHARED_BYTES, SIMULATED

if not SIMULATED:
    from rainbow_envs.jit.cuda import compiling

pytestmark = needs_compiler
TABLES = [(CELESTIAL, {}), (BUNNY, {}), (BUNNY_V1, {"history": 32, "num_players": 8})]


@pytest.fixture
def built(noted, monkeypatch, tmp_path):
    """The PTX of each kernel that gets compiled, by name. Each launch must fit its kernel."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    found, assembled, launch = {}, compiling.assembled, driver.Gpu.launch

    def note(ptx, capability):
        found[re.search(r"\.entry (\w+)", ptx)[1]] = ptx
        cubin = assembled(ptx, capability)
        assert cubin.startswith(b"\x7fELF")
        return cubin

    def checked_launch(gpu, name, blocks, threads, shared, words):
        assert len(re.findall(rf"\.param \.[ub]64 .*{name}_param", found[name])) == len(words)
        assert len(re.findall(rf"\.param \..*{name}_param_\d+,?\n", found[name])) == len(words)
        assert shared <= SHARED_BYTES
        launch(gpu, name, blocks, threads, shared, words)

    monkeypatch.setattr(compiling, "assembled", note)
    monkeypatch.setattr(driver.Gpu, "launch", checked_launch)
    return found


def stored(folder):
    return sorted(folder.rglob("*.cubin"))


def test_the_tables_below_have_every_games_rules_and_records():
    def kind(game, options):
        spec = find_game(game)
        return spec.rules, spec.blank_state(spec.options_type.from_dict(options)).dtype

    every = {kind(game, {"history": history}) for game in GAME_IDS for history in (0, 1)}
    assert every == {kind(*table) for table in TABLES}


@pytest.mark.parametrize(("game", "options"), TABLES)
def test_every_kernel_compiles(game, options, built):
    batch = make_batch(game, 40, device="cuda", **options)
    step = batch.reset()
    batch.step(batch.sample_actions())
    batch.state(), batch.scores, batch.resample(0), batch.observe_seats([0], [0])
    assert set(built) == {"sample", *vars(batch._kernels)}
    assert "ld.shared" in built["step_many"]
    for name in ("greedy", "heuristic"):
        load_policy(name, game, **options)(*as_rows(step))
        built[name] = built["choose_all"]
    assert built["greedy"] != built["heuristic"]
    for name, ptx in built.items():
        assert not re.search(r"\.local|\.func.* _ZN", ptx), f"{name} is not all inlined"
        assert not re.search(r"\s(add|sub|mul)\.f64", ptx), f"{name} could round unlike the CPU"


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.float32, bool])
def test_conversions_compile(dtype, built):
    with launching.open_gpu(0) as gpu:
        given = foreign(arrays.zeros(gpu, (4, 6), dtype), shape=(4, 3), strides=(24, 4))
        launching.as_table(gpu, arrays.borrowed(gpu, given, "it"), np.int64)
    assert list(built) == ["_convert"]


def long_prism(state):
    state.built += 12345


def test_a_house_rule_compiles_and_is_not_cached(built, tmp_path):
    cache.started.discard(TITLE)
    celestial_rainbows_v0.replace_power("prism", long_prism, usable=lambda state: state.turn > 1)
    try:
        make_batch(CELESTIAL, 1, device="cuda").reset()
    finally:
        adopt({})
    assert "12345" in built["step_many"]
    assert [path.name.rpartition("_")[0] for path in stored(tmp_path)] == ["deal_games"]
    assert TITLE in cache.started


def sampler(capability=(9, 0), key=numba.uint64):
    signature = numba.uint8[:, :, ::1], key[::1], numba.int64[:, ::1]
    return compiling.load_or_compile(cuda_kernels.sample.body, "it", signature, capability)


def test_a_kernel_is_compiled_once_for_each_gpu_and_signature(built, tmp_path):
    first = sampler()
    built.clear()
    assert sampler() == first
    assert not built
    assert sampler(driver.OLDEST_CAPABILITY) != first
    sampler(key=numba.uint32)
    assert len(stored(tmp_path)) == 3


def test_a_changed_constant_gives_a_new_kernel(built, tmp_path, monkeypatch):
    sampler()
    monkeypatch.setattr("rainbow_envs.core.rng._GOLDEN", 3)
    sampler()
    assert len(stored(tmp_path)) == 2


@pytest.mark.parametrize("damage", ["cut", "flipped", "swapped"])
def test_a_damaged_file_is_compiled_again(damage, built, tmp_path):
    sampler()
    (path,) = stored(tmp_path)
    sampler((8, 0))
    (other,) = set(stored(tmp_path)) - {path}
    data = path.read_bytes()
    damaged = {"cut": data[:-1], "flipped": data[:-1] + b"?", "swapped": other.read_bytes()}
    path.write_bytes(damaged[damage])
    for is_compiled in (True, False):
        built.clear()
        sampler()
        assert bool(built) == is_compiled


def test_a_folder_that_cannot_be_written_is_no_fault(built, monkeypatch):
    def refuse(*args):
        raise PermissionError

    monkeypatch.setattr(compiling, "write_atomically", refuse)
    assert sampler().startswith(b"\x7fELF")


def test_a_gpu_newer_than_the_toolkit_gives_one_line(built):
    with pytest.raises(DeviceError, match=r"compute capability 99\.0: upgrade"):
        sampler((99, 0))


def test_a_linker_older_than_the_compiler_gives_one_line():
    with pytest.raises(DeviceError, match=r"linker refuses .* beside a torch for CUDA 12"):
        compiling.assembled(".version 99.0\n.target sm_90\n.address_size 64\n", (9, 0))
