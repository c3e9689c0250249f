"""Import every module and collect every test, with what only POSIX systems have taken away."""

import importlib
import os
import pkgutil
import signal
import sys

import pytest

PACKAGES = ("rainbow_envs", "rainbow_agents", "rainbow_training")
#: These see that the system is not Windows and count on POSIX, so they are imported first.
LIBRARIES = (
    "asyncio",
    "aiohttp.web",
    "psutil",
    "loky",
    "sb3_contrib",
    "optuna",
    "playwright.sync_api",
)
NEEDS_RAY = ("rainbow_agents.cluster", "rainbow_training.runs.cluster", "rainbow_training.rllib")

MODULES = ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty")
NAMES = {
    os: (
        *("fork", "forkpty", "register_at_fork", "openpty", "mkfifo", "killpg", "setsid"),
        *("getuid", "geteuid", "chown", "sched_getaffinity", "sched_setaffinity", "O_NONBLOCK"),
    ),
    signal: ("SIGKILL", "SIGHUP", "SIGALRM", "SIGPIPE", "SIGQUIT", "SIGUSR1", "SIGWINCH", "alarm"),
}

if __name__ == "__main__":
    for library in LIBRARIES:
        importlib.import_module(library)
    sys.modules.update(dict.fromkeys(MODULES))  # `None` makes an import fail
    for module, names in NAMES.items():
        for name in names:
            vars(module).pop(name, None)

    for package in map(importlib.import_module, PACKAGES):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not found.name.startswith(NEEDS_RAY) and "cuda" not in found.name:
                print("imported", importlib.import_module(found.name).__name__)
    plugins = ["-pno:cacheprovider", "-pno:platformdirs"]  # `make docs` installs the second
    sys.exit(pytest.main(["--collect-only", "--quiet", "--assert=plain", *plugins]))
