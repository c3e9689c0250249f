"""Finding a browser on each system, and what the tests do without one."""

import socket
import sys
from pathlib import Path

import pytest

from helpers.browser import REQUIRED, SETTING, WINDOWS_ROOTS, browser_for_tests, find_browser

pytestmark = pytest.mark.usefixtures("no_display")

SUFFIX = ".exe" if sys.platform == "win32" else ""


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    for name in ("PATH", "HOME", "USERPROFILE", *WINDOWS_ROOTS):
        monkeypatch.setenv(name, str(tmp_path))
    for name in (SETTING, REQUIRED):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr("helpers.browser.MAC_APPLICATIONS", tmp_path / "Applications")


def program_at(place):
    path = Path(place.removesuffix(SUFFIX) + SUFFIX).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


@pytest.mark.usefixtures("bare_machine")
class TestFinding:
    @pytest.mark.parametrize(
        "place",
        [
            "chromium",
            "google-chrome",
            "browser/chromium",
            "Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
            "Microsoft/Edge/Application/msedge.exe",
        ],
    )
    def test_each_systems_place(self, place):
        if SUFFIX and not place.endswith(SUFFIX):
            pytest.skip("not a place that Windows has")
        assert program_at(place).samefile(find_browser("nowhere"))

    def test_the_setting_wins_and_must_be_right(self, monkeypatch):
        program_at("chromium")
        monkeypatch.setenv(SETTING, str(mine := program_at("mine")))
        assert mine.samefile(find_browser("nowhere"))
        mine.unlink()
        with pytest.raises(AssertionError, match=SETTING):
            find_browser("nowhere")

    @pytest.mark.parametrize(("required", "outcome"), [("", pytest.skip), ("1", pytest.fail)])
    def test_none_is_a_skip_unless_one_is_required(self, monkeypatch, required, outcome):
        monkeypatch.setenv(REQUIRED, required)
        with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match=SETTING) as raised:
            browser_for_tests("nowhere")
        assert raised.type is outcome.Exception


def test_the_browser_cannot_connect_even_to_this_machine(browser):
    # By an image: the error page of a failed navigation would ask public DNS servers why.
    with socket.create_server(("127.0.0.1", 0)) as server, browser.new_page() as page:
        page.route(
            "**/page", lambda route: route.fulfill(content_type="text/html", body="<img src=a>")
        )
        with page.expect_event("requestfailed") as failed:
            page.goto(f"http://127.0.0.1:{server.getsockname()[1]}/page")
        assert failed.value.failure == "net::ERR_NAME_NOT_RESOLVED"
