"""These need the `cuda` extra. `.ci/ecosystem` runs them with and without Numba's simulator."""

import sys
from types import SimpleNamespace

import pytest

from helpers.cuda import NotingDriver
from rainbow_agents.policies import scripted_cuda
from rainbow_envs.jit.compiling import forget_compiled
from rainbow_envs.jit.cuda import driver, launching


@pytest.fixture(autouse=True)
def _quick_turns():
    """The simulator polls its threads, and would hold the GIL for 5 ms at each look."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def _forget_the_driver():
    scripted_cuda._sources.clear()
    launching.shared_gpu.cache_clear()
    driver._open.cache_clear()
    forget_compiled()


@pytest.fixture
def noted(monkeypatch):
    """A GPU that takes notes, on any machine."""
    _forget_the_driver()
    noting = NotingDriver()
    monkeypatch.setattr(driver, "driver", noting)
    free_all = driver._free_all  # a batch may outlive the test, and so this driver
    monkeypatch.setattr(driver, "_free_all", lambda *a: driver.driver is noting and free_all(*a))
    # numba-cuda asks the driver which GPU to compile a called function for.
    device = SimpleNamespace(compute_capability=noting.capability)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    yield noting
    _forget_the_driver()
    assert noting.depth == 0
