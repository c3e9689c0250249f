"""Compiled code means what its Python means, with and without the shortcuts."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from helpers.envs import run_python
from rainbow_envs import InputError, celestial_rainbows_v0
from rainbow_envs.core import cards
from rainbow_envs.core.kernels import legal_bits_for, write_mask
from rainbow_envs.jit import compiling, intrinsics
from rainbow_envs.jit.compiling import JIT_DISABLED, compiled, kernel

pytestmark = pytest.mark.skipif(JIT_DISABLED, reason="nothing is compiled")


@kernel("Test")
def _holds_the_wild(held: int):
    return cards.colors_in(held) & cards.WILD_BIT != 0


def test_a_product_may_overflow_into_the_sign_bit():
    assert _holds_the_wild(cards.one(cards.WILD))
    assert not _holds_the_wild(cards.one(cards.RED))


@kernel("Test")
def _doubled(value: float):
    return value * 2


def test_a_kernel_is_compiled_for_each_type_of_array():
    @kernel("Test")
    def first(values):
        return values[0]

    arrays = [np.array([300]), np.array([0.5]), np.array([-1], np.int8), np.array([300])]
    assert [first(values) for values in arrays] == [300, 0.5, -1, 300]


def test_a_number_is_not_cut_to_the_type_of_an_earlier_call():
    assert [_doubled(1), _doubled(0.25), _doubled(np.int8(100))] == [2, 0.5, 200]


@pytest.mark.parametrize("name", ["nth_bit", "rotate_seven_bytes"])
def test_an_instruction_and_its_stand_in_agree_with_python(name):
    quick = getattr(intrinsics, name)
    plain = getattr(quick, "func", quick)
    portable = compiled(plain)
    both = kernel("Test")(lambda word, count: (quick(word, count), portable(word, count)))
    for word in np.random.default_rng(0).integers(-(1 << 63), 1 << 63, 50).tolist():
        for count in range(7):
            assert both(word, count) == (plain(word, count),) * 2


def test_the_nth_bit():
    bits = -(1 << 63) | 1 << 40 | 0b1010
    assert [intrinsics.nth_bit(bits, skip) for skip in range(4)] == [1, 3, 40, 63]


def test_a_mask_of_any_length_is_its_bits_and_spills_nothing():
    write = kernel("Test")(lambda legal, mask: write_mask(legal, mask))
    for length in range(4, 321):
        legal = legal_bits_for(length)
        legal[:] = np.random.default_rng(length).integers(256, size=len(legal))
        for function in (write, write_mask):
            room = np.full(length + 64, 9, np.int8)
            function(legal, room[32:-32])
            assert (room[32:-32] == np.unpackbits(legal, count=length, bitorder="little")).all()
            assert (room == 9).sum() == 64


def test_a_users_function_takes_no_shortcuts():
    last = compiled(lambda values: values[-1])
    assert kernel("Test")(lambda values: last(values))(np.arange(5)[1:]) == 4


def test_compiled_functions_pickle_by_name():
    assert pickle.loads(pickle.dumps(cards.size)) is cards.size


def test_an_untested_numba_gets_no_shortcuts():
    script = (
        "import numba; numba.__version__ = '0.68.99'\n"
        "from rainbow_envs.jit import shortcuts; print(shortcuts.ENABLED)"
    )
    assert run_python("-c", script).stdout.strip() == "False"


def test_a_power_cannot_be_replaced_once_compiled():
    celestial_rainbows_v0.Game(seed=0)
    with pytest.raises(InputError, match="before making a game"):
        celestial_rainbows_v0.replace_power("prism", lambda state: None)


def test_one_game_loads_neither_the_other_nor_torch():
    script = (
        "import sys, rainbow_envs; rainbow_envs.bunny_bop_v0.env().reset(); print(*sys.modules)"
    )
    loaded = run_python("-c", script).stdout
    assert "rainbow_envs.bunny_bop.rules" in loaded
    assert "celestial" not in loaded
    assert "torch" not in loaded.split()


def test_the_clock_stands_still_while_a_kernel_is_compiled(monkeypatch):
    def slow_load(function, *settings):
        clock.now += 60
        return function

    def work():
        clock.now += 2

    clock = SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(compiling, "time", clock)
    monkeypatch.setattr(compiling, "_seconds_compiling", 0.0)
    monkeypatch.setattr(compiling.cache, "load_or_compile", slow_load)
    kernel("some work")(work)()
    assert (clock.now, compiling.clock_without_compiling()) == (62, 2)
