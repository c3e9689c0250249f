"""Compiled code means what its Python means, and the cache on disk is never stale or fatal."""

import runpy
import sys
import tempfile

import numba
import numpy as np
import pytest

from helpers_envs import run_python
from rainbow_envs import InputError, celestial_rainbows_v0
from rainbow_envs.core import cards
from rainbow_envs.jit import cache as kernel_cache
from rainbow_envs.jit.compiling import JIT_DISABLED, kernel

pytestmark = pytest.mark.skipif(JIT_DISABLED, reason="nothing is compiled")

CALLEE = """
from rainbow_envs.jit.compiling import inlined
STEP = {step}

@inlined
def advance(value):
    return value {sign} STEP
"""
KERNELS = """
from rainbow_envs.jit.compiling import kernel
from toy_callee import advance

@kernel("Toy")
def once(value):
    return advance(value)

@kernel("Toy")
def twice(value):
    return advance(advance(value))
"""


@pytest.fixture
def run_toy(tmp_path, monkeypatch, capsys):
    """Load and run a two-file program as a new process would: its results, and its notices."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "toy.py").write_text(KERNELS)

    def run(step=1, sign="+"):
        (tmp_path / "toy_callee.py").write_text(CALLEE.format(step=step, sign=sign))
        sys.modules.pop("toy_callee", None)
        monkeypatch.setattr(kernel_cache, "_announced", set())
        toy = runpy.run_path(str(tmp_path / "toy.py"), run_name=__name__)
        return toy["once"](10), toy["twice"](10), capsys.readouterr().err.count("Compiling Toy")

    return run


def test_the_first_compile_says_so_once_and_is_kept(run_toy):
    assert [run_toy(), run_toy()] == [(11, 12, 1), (11, 12, 0)]


def test_an_edited_constant_or_callee_never_runs_stale(run_toy):
    assert [run_toy(), run_toy(step=2), run_toy(sign="-")] == [(11, 12, 1), (12, 14, 1), (9, 8, 1)]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_mended(run_toy, tmp_path, pattern):
    run_toy()
    for path in tmp_path.rglob(pattern):
        path.write_bytes(path.read_bytes()[:50])
    assert [run_toy(), run_toy()] == [(11, 12, 1), (11, 12, 0)]


def test_a_read_only_install_caches_elsewhere(run_toy, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # unlike permissions, this stops an administrator too
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    assert [run_toy(), run_toy()] == [(11, 12, 1), (11, 12, 0)]


def test_no_writable_folder_at_all(run_toy, monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # how Numba tries a folder
    assert [run_toy(), run_toy()] == [(11, 12, 1)] * 2


@kernel("Test")
def _holds_the_wild(held):
    return cards.colors_in(held) & cards.WILD_BIT != 0


def test_a_product_may_overflow_into_the_sign_bit():
    assert _holds_the_wild(np.int64(cards.one(cards.WILD)))
    assert not _holds_the_wild(np.int64(cards.one(cards.RED)))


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
