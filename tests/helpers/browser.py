"""A headless Chromium, Chrome or Edge that is already on this machine, driven by Playwright.

Run as a program, this prints the browser's path, or fails if there is none.
"""

import os
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import sync_playwright

SETTING, REQUIRED = "RAINBOW_TEST_BROWSER", "RAINBOW_REQUIRE_BROWSER"
MISSING = (
    "found no Chromium, Chrome or Edge: install one, "
    f"run `playwright install --with-deps chromium`, or name one in {SETTING}"
)
SCREENS = {
    "desktop": {"viewport": {"width": 1400, "height": 900}},
    "phone": {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True},
    "sideways": {"viewport": {"width": 844, "height": 390}, "is_mobile": True, "has_touch": True},
}
#: No name or address resolves, so the browser can connect to nothing. With the better known
#: `~NOTFOUND`, it would still probe for a route to the IPv6 internet.
FLAGS = ["--host-resolver-rules=MAP * ^NOTFOUND", "--no-proxy-server", "--disable-gpu"]
#: The same, but for a server that the test has started on this machine.
LOOPBACK_FLAGS = [f"{FLAGS[0]}, EXCLUDE 127.0.0.1", *FLAGS[1:]]
ORIGIN = "http://pages.invalid"

MAC_APPLICATIONS = Path("/Applications")
_COMMANDS = ("google-chrome", "chromium", "chromium-browser", "microsoft-edge")
_MAC_APPS = ("Google Chrome", "Chromium", "Microsoft Edge")
WINDOWS_ROOTS = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
_WINDOWS_PROGRAMS = (
    "Google/Chrome/Application/chrome.exe",
    "Chromium/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
)


def find_browser(playwrights_own):
    if named := os.environ.get(SETTING):
        assert shutil.which(named), f"{SETTING} names {named}, which is not a program"
        return shutil.which(named)
    windows_roots = filter(None, map(os.environ.get, WINDOWS_ROOTS))
    places = [
        Path(sys.prefix, "browser", "chromium"),  # from .ci/install-browser
        playwrights_own,
        *_COMMANDS,
        *(
            Path(root, f"{app}.app", "Contents", "MacOS", app)
            for root in (MAC_APPLICATIONS, Path.home() / "Applications")
            for app in _MAC_APPS
        ),
        *(Path(root, program) for root in windows_roots for program in _WINDOWS_PROGRAMS),
    ]
    return next(filter(None, map(shutil.which, map(str, places))), None)


def browser_for_tests(playwrights_own):
    stop = pytest.fail if os.environ.get(REQUIRED) else pytest.skip
    return find_browser(playwrights_own) or stop(MISSING)


class Tab:
    """Shows the files of one folder, and notes every request and every error.

    Playwright hands the files over, since a browser from a snap cannot read the temporary folder.
    """

    def __init__(self, context, folder):
        self.page, self.requests, self.errors = context.new_page(), [], []
        self._folder = folder
        context.route("**/*", self._answer)
        self.page.on("pageerror", lambda error: self.errors.append(error.message))
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))

    def _answer(self, route):
        name = unquote(urlsplit(route.request.url).path).lstrip("/")
        self.requests.append(name)
        route.fulfill(path=self._folder / name)

    def open(self, name):
        self.page.goto(f"{ORIGIN}/{name}")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def boxes(self, selector):
        """The `left`, `right`, `top`, `bottom`, `width` and `height` of each match."""
        measure = "(all) => all.map((each) => each.getBoundingClientRect().toJSON())"
        return self.page.locator(selector).evaluate_all(measure)

    def is_on_screen(self, selector):
        """Whether every match can be seen whole, without scrolling or zooming out."""
        screen, boxes = self.page.viewport_size, self.boxes(selector)
        return bool(boxes) and all(
            0 <= box["left"] < box["right"] <= screen["width"]
            and 0 <= box["top"] < box["bottom"] <= screen["height"]
            for box in boxes
        )

    def scrolls_sideways(self):
        width = self.page.evaluate("document.documentElement.scrollWidth")
        return width > self.page.viewport_size["width"]


if __name__ == "__main__":
    with sync_playwright() as playwright:
        print(find_browser(playwright.chromium.executable_path) or sys.exit(MISSING))
