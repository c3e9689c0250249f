"""The cache on disk never serves the wrong code, and is never fatal."""

import runpy
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest

from helpers.envs import run_python
from rainbow_envs import bunny_bop_v0, celestial_rainbows_v0
from rainbow_envs.jit import cache, fingerprint
from rainbow_envs.jit.compiling import JIT_DISABLED

pytestmark = pytest.mark.skipif(JIT_DISABLED, reason="nothing is compiled")

CALLEE = """
__name__ = "{package}.toy_callee"
import toy_settings
from rainbow_envs.jit.compiling import inlined

@inlined
def advance(value):
    return value {sign} toy_settings.STEP
"""
KERNELS = """
__name__ = "rainbow_envs.toy"
from rainbow_envs.jit.compiling import kernel
from toy_callee import advance

@kernel("Toy")
def once(value: int):
    return advance(value)

@kernel("Toy")
def twice(value: int):
    return advance(advance(value))

@kernel("Toy")
def first(values):
    return advance(values[0])
"""
COMPILED, LOADED = (11, 12, 1), (11, 12, 0)


def write_toy(folder, step=1, sign="+", package="rainbow_envs"):
    if not (folder / "toy.py").exists():
        (folder / "toy.py").write_text(KERNELS, "utf-8")
    (folder / "toy_settings.py").write_text(f"STEP = {step}", "utf-8")
    (folder / "toy_callee.py").write_text(CALLEE.format(sign=sign, package=package), "utf-8")


@pytest.fixture
def run_toy(tmp_path, monkeypatch, capsys):
    """Load and run a three-file program as a new process would: its results, and its notices."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setitem(sys.modules, "rainbow_envs.toy", sys.modules[__name__])
    monkeypatch.setitem(sys.modules, "rainbow_envs.toy_callee", sys.modules[__name__])

    def run(**edits):
        write_toy(tmp_path, **edits)
        for name in ("toy_callee", "toy_settings"):
            sys.modules.pop(name, None)
        cache.announce.cache_clear()
        toy = runpy.run_path(str(tmp_path / "toy.py"))
        return toy["once"](10), toy["twice"](10), capsys.readouterr().err.count("Compiling Toy")

    return run


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.nb[ic]")}


def test_the_first_compile_says_so_once_and_is_kept(run_toy, tmp_path):
    assert run_toy() == COMPILED
    written = stamps(tmp_path)
    assert run_toy() == LOADED
    assert stamps(tmp_path) == written != {}


def test_an_edited_constant_or_callee_never_runs_stale(run_toy):
    runs = [run_toy(), run_toy(step=2), run_toy(sign="-"), run_toy()]
    assert runs == [COMPILED, (12, 14, 1), (9, 8, 1), LOADED]


def test_a_users_function_is_never_cached(run_toy, tmp_path):
    assert [run_toy(package="mine"), run_toy(package="mine", step=2)] == [COMPILED, (12, 14, 1)]
    assert not stamps(tmp_path)


def test_another_cpu_or_compiler_has_files_of_its_own(run_toy, tmp_path, monkeypatch):
    run_toy()
    ours = stamps(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(fingerprint, "_TOOLCHAIN", (*fingerprint._TOOLCHAIN, "another"))
        assert run_toy() == COMPILED
    assert ours.items() < stamps(tmp_path).items()
    assert run_toy() == LOADED


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc", "*.sha256"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:20], lambda data: data[:20] + bytes(len(data[20:4116])) + data[4116:]],
    ids=["cut", "zeroed"],
)
def test_a_damaged_cache_is_mended(run_toy, tmp_path, pattern, damage):
    run_toy()
    for path in tmp_path.rglob(pattern):
        path.write_bytes(damage(path.read_bytes()))
    assert [run_toy(), run_toy()] == [COMPILED, LOADED]


def test_files_that_traded_places_are_not_loaded(run_toy, tmp_path):
    run_toy()
    one, other = tmp_path.rglob("*.nbc")
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0])
    one.write_bytes(contents[1])
    assert run_toy() == COMPILED


def test_a_damaged_cache_that_cannot_be_removed(run_toy, tmp_path, monkeypatch):
    run_toy()
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(b"")
    monkeypatch.setattr(Path, "unlink", refuse)
    assert [run_toy(), run_toy()] == [COMPILED] * 2


def test_a_read_only_install_caches_elsewhere(run_toy, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # unlike permissions, this stops an administrator too
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    assert [run_toy()[:2], run_toy()] == [COMPILED[:2], LOADED]


def refuse(*args, **kwargs):
    raise PermissionError


def test_no_writable_folder_at_all(run_toy, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # how Numba tries a folder
    assert [run_toy(), run_toy()] == [COMPILED] * 2


def test_processes_compile_at_once_for_two_cpus_and_two_types(tmp_path):
    write_toy(tmp_path)

    def run(value, cpu):
        script = (
            "import sys, numpy, toy, toy_callee\n"
            "sys.modules |= {toy.__name__: toy, toy_callee.__name__: toy_callee}\n"
            f"print(toy.first(numpy.array([{value}])))"
        )
        settings = {"NUMBA_CPU_NAME": cpu} if cpu else {}
        done = run_python("-c", script, cwd=tmp_path, NUMBA_CACHE_DIR=tmp_path, **settings)
        return done.stdout.strip(), "Compiling" in done.stderr

    jobs = [1, 0.5, 1, 1], ["", "", "generic", ""]
    with ThreadPoolExecutor() as pool:
        assert [result for result, _ in pool.map(run, *jobs)] == ["2", "1.5", "2", "2"]
        assert len(list(tmp_path.rglob("*.nbc"))) == 3
        assert [run(0.5, ""), run(1, "generic")] == [("1.5", False), ("2", False)]


def test_games_compiled_apart_deal_their_own_cards_together(tmp_path):
    games = celestial_rainbows_v0, bunny_bop_v0

    def deals(*modules):
        lines = [f"import {m.__name__} as m; print(m.Game(2, seed=0).to_dict())" for m in modules]
        done = run_python("-c", "\n".join(lines), NUMBA_CACHE_DIR=tmp_path)
        assert done.stdout.splitlines() == [str(m.Game(2, seed=0).to_dict()) for m in modules]
        return "Compiling" in done.stderr

    assert [deals(games[0]), deals(games[1])] == [True, True]
    assert [deals(*games), deals(*games[::-1])] == [False, False]


EVERY_KERNEL = """
import gc, gymnasium, types
from rainbow_agents import evaluate
from rainbow_envs.jit import compiling, fingerprint

for game in ("celestial_rainbows_v0", "bunny_bop_v1"):
    evaluate(game, ["greedy", "heuristic"], games=2, workers=1)
gymnasium.make("rainbow/BunnyBop-v1", opponents="greedy").reset()
code = compiling.kernel("")(print).__code__
for call in gc.get_objects():
    if type(call) is types.FunctionType and call.__code__ is code:
        print(call.__name__, fingerprint.fingerprint(call.__wrapped__))
"""


def test_every_kernel_of_ours_can_be_cached():
    names = {line.split()[0] for line in run_python("-c", EVERY_KERNEL).stdout.splitlines()}
    assert {"step_many", "choose_all", "_grow", "_describe_moves"} <= names
