"""The window of `render_mode="human"`."""

import contextlib
import os
import sys
import threading
import warnings
from weakref import WeakValueDictionary

from rainbow_envs.render.painting import pixels, surface_over
from rainbow_envs.render.shapes import Picture

# isort: split
import pygame  # after `painting`, which turns off pygame's greeting

_UNSEEN_DRIVERS = ("dummy", "offscreen")

#: By SDL's number. All windows share one event queue, so any may hear of another's close.
_open_windows: "WeakValueDictionary[int, Window]" = WeakValueDictionary()
#: Never freed, because pygame would then destroy whichever window has taken their address.
_stale_handles: list[pygame.Window] = []


class Window:
    """Shows pictures at a steady rate. Once a person closes it, the game runs on unseen."""

    def __init__(self, title: str, fps: int) -> None:
        self._title, self._fps, self._clock = title, fps, pygame.time.Clock()
        self._window: pygame.Window | None = None
        self._is_wanted = True

    def show(self, picture: Picture) -> None:
        if not self._is_wanted:
            return
        if not _may_use_windows():
            _warn_unseen("macOS allows a window only on the main thread")
            return
        if window := self._live_handle() or self._open((picture.width, picture.height)):
            window.get_surface().blit(surface_over(pixels(picture)))
            window.flip()
            self._clock.tick(self._fps)
            _close_dismissed_windows()

    def close(self) -> None:
        self._is_wanted = False
        if not _may_use_windows():
            if self._window is not None:
                _stale_handles.append(self._window)
        elif window := self._live_handle():
            window.destroy()
        self._window = None

    __del__ = close

    def _open(self, size: tuple[int, int]) -> pygame.Window | None:
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SDL would swallow SIGTERM
        try:
            pygame.display.init()
            is_unseen = pygame.display.get_driver() in _UNSEEN_DRIVERS
        except pygame.error:
            is_unseen = True
        if is_unseen:
            self._fps = 0  # nobody to wait for
            if os.environ.get("SDL_VIDEODRIVER") not in _UNSEEN_DRIVERS:
                self._is_wanted = False
                _warn_unseen("there is no display")
                return None
        self._window = pygame.Window(self._title, size)
        _open_windows[self._window.id] = self
        return self._window

    def _live_handle(self) -> pygame.Window | None:
        """Most environments quit pygame when they close, and that destroys every window."""
        if self._window is not None:
            with contextlib.suppress(pygame.error):
                if _open_windows.get(self._window.id) is self and self._window.title == self._title:
                    return self._window
            _stale_handles.append(self._window)
            self._window = None
        return None


def _may_use_windows() -> bool:
    """macOS aborts a process that touches a window from any thread but the main one."""
    return sys.platform != "darwin" or threading.current_thread() is threading.main_thread()


def _warn_unseen(cause: str) -> None:
    advice = 'use "rgb_array" or "ansi"'
    warnings.warn(f'{cause}, so render_mode="human" shows nothing; {advice}', stacklevel=3)


def _close_dismissed_windows() -> None:
    # A program with a display of its own reads the queue too, so leave it its keys and clicks.
    is_queue_shared = pygame.display.get_surface() is not None
    for event in pygame.event.get(pygame.WINDOWCLOSE if is_queue_shared else None):
        if event.type == pygame.WINDOWCLOSE:
            for window in list(_open_windows.values()):
                if window._window is not None and window._window is event.window:
                    window.close()
