import signal

import pytest

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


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
