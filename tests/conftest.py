import gc
import signal
import sys

import pytest
from threadpoolctl import threadpool_limits

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Importing torch and compiling kernels make millions of objects, and little garbage.
gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Arrays this small are slower on more, whose waiting spins on another worker's core."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    threadpool_limits(1, "blas")


@pytest.fixture
def two_blas_threads():
    """On one, a test would pass though a limit was never lifted."""
    with threadpool_limits(2, "blas"):
        yield


@pytest.fixture
def blank_plots(monkeypatch):
    """Plots are made, but saved as empty files. Painting one takes longer than a tiny run."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def no_display(monkeypatch, tmp_path):
    """Each test runs in a folder of its own, with no screen and no wishes about color."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)


# Not for the session: Playwright's event loop would be running in other modules' tests.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # which the ecosystem's tests do without

    from helpers.browser import FLAGS, browser_for_tests

    with sync_playwright() as playwright:
        program = browser_for_tests(playwright.chromium.executable_path)
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def tab(request, browser, tmp_path):
    """A desktop's, unless the test is parametrized with the name of another screen."""
    from helpers.browser import SCREENS, Tab

    with browser.new_context(**SCREENS[getattr(request, "param", "desktop")]) as context:
        tab = Tab(context, tmp_path)
        yield tab
    assert not tab.errors
