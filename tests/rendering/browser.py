"""Headless Chromium on local files, driven through its DevTools pipe."""

import json
import os
import select
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1400,900"),
]
PATIENCE = 60  # seconds


class Page:
    def __init__(self, process: subprocess.Popen) -> None:
        self._process, self._unread, self._calls, self._target = process, b"", 0, {}
        self.events: list[dict] = []
        tab = self.call("Target.createTarget", url="about:blank")
        self._target = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")

    def open(self, path: Path) -> None:
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired") or not self.value("!!document.title"):
            self.events.append(self._receive())

    def seen(self, event: str) -> list[dict]:
        return [each["params"] for each in self.events if each.get("method") == event]

    def value(self, script: str):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def press(self, *keys: str) -> None:
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def click(self, selector: str) -> None:
        box = self.value(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")
        middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **middle)

    def call(self, method: str, **params) -> dict:
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params} | self._target
        os.write(self._process.stdin.fileno(), json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._calls:
            self.events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self) -> dict:
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "Chromium hangs"
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium quit"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@contextmanager
def chromium(profile: Path) -> Iterator[Page]:
    program = shutil.which("chromium")
    assert program, "these tests need chromium on PATH"
    command = [program, *FLAGS, "--remote-debugging-pipe", f"--user-data-dir={profile}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # without which it refuses to run as root
    # The pipe is descriptors 3 and 4, which only a shell can set up portably.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    with subprocess.Popen(
        shell + command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        try:
            yield Page(process)
        finally:
            process.terminate()
