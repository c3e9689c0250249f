import pytest


@pytest.fixture(autouse=True)
def no_display(monkeypatch, tmp_path):
    """Each test runs in a folder of its own, with no screen and no wishes about color."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)
