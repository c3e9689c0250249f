"""The window of `render_mode="human"`."""

import os
import warnings

from rainbow_envs.render.painting import pixels, surface_over
from rainbow_envs.render.shapes import Picture

# isort: split
import pygame  # after `painting`, which turns off pygame's greeting

_UNSEEN_DRIVERS = ("dummy", "offscreen")
_dismissed: set[int] = set()  # all windows share one event queue, so any may hear of a close


class Window:
    """Shows pictures at a steady rate. Once a person closes it, the game runs on unseen."""

    def __init__(self, title: str, size: tuple[int, int], fps: int) -> None:
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SDL would swallow SIGTERM
        self._window: pygame.Window | None = None
        self._clock, self._fps = pygame.time.Clock(), fps
        try:
            pygame.display.init()
            is_unseen = pygame.display.get_driver() in _UNSEEN_DRIVERS
        except pygame.error:
            is_unseen = True
        if not is_unseen or os.environ.get("SDL_VIDEODRIVER") in _UNSEEN_DRIVERS:
            self._window = pygame.Window(title, size)
        else:
            warnings.warn(
                'there is no display, so render_mode="human" shows nothing; '
                'use "rgb_array" or "ansi"',
                stacklevel=2,
            )
        if is_unseen:
            self._fps = 0  # nobody to wait for

    def show(self, picture: Picture) -> None:
        if self._window is None:
            return
        self._window.get_surface().blit(surface_over(pixels(picture)))
        self._window.flip()
        self._clock.tick(self._fps)
        for event in pygame.event.get():
            if event.type == pygame.WINDOWCLOSE and event.window is not None:
                _dismissed.add(event.window.id)
        if self._window.id in _dismissed:
            self.close()

    def close(self) -> None:
        if self._window is not None:
            self._window.destroy()
            self._window = None
