"""Pictures as pixels. Nothing here needs a display."""

import os
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

import numpy as np

from rainbow_envs.render.shapes import Arch, Box, Group, Label, Picture, Shape

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame

_FINENESS = 3  # all is drawn this many times too large, then shrunk, for smooth edges

Stamp = tuple[pygame.Surface, tuple[int, int]]


def pixels(picture: Picture) -> np.ndarray:
    """The picture as a new `[height, width, 3]` array of bytes."""
    array = _blank(picture.width, picture.height, picture.background).copy()
    surface = surface_over(array)
    for part in picture.parts:
        if isinstance(part, Group):
            surface.blit(*_panel(part, picture.background))
        else:
            surface.fblits(stamps([part]))
    return array


def surface_over(array: np.ndarray) -> pygame.Surface:
    return pygame.image.frombuffer(array.data, (array.shape[1], array.shape[0]), "RGB")


@lru_cache(maxsize=16)
def _blank(width: int, height: int, color: str) -> np.ndarray:
    return np.full((height, width, 3), pygame.Color(color)[:3], np.uint8)


@lru_cache(maxsize=64)
def _panel(panel: Group, background: str) -> Stamp:
    """Most panels are as they were in the last frame, and then cost one copy."""
    image, (x, y) = _joined(panel.parts, background)
    packed = surface_over(np.empty((image.height, image.width, 3), np.uint8))
    image.set_alpha(None)  # it is opaque, so skip the blending
    packed.blit(image)
    return packed, (panel.x + x, panel.y + y)


@lru_cache(maxsize=512)
def _group(parts: tuple[Shape, ...]) -> Stamp:
    return _joined(parts, "#00000000")


def _joined(shapes: Iterable[Shape], background: str) -> Stamp:
    parts = list(stamps(shapes))
    area = pygame.Rect(parts[0][1], (0, 0)).unionall([(at, image.size) for image, at in parts])
    surface = pygame.Surface(area.size, pygame.SRCALPHA)
    surface.fill(background)
    surface.fblits((image, (x - area.x, y - area.y)) for image, (x, y) in parts)
    return surface, area.topleft


def stamps(shapes: Iterable[Shape], left: int = 0, top: int = 0) -> Iterator[Stamp]:
    """Each shape's image, and where its corner goes."""
    for shape in shapes:
        x, y = left + shape.x, top + shape.y
        if isinstance(shape, Group):
            image, (across, down) = _group(shape.parts)
            yield image, (x + across, y + down)
        elif isinstance(shape, Box):
            yield _box(shape.width, shape.height, shape.color, shape.radius, shape.line), (x, y)
        elif isinstance(shape, Arch):
            yield _arch(shape.radius, shape.line, shape.color), (x - shape.radius, y - shape.radius)
        elif shape.text:
            yield _placed(shape, x, y)


def _placed(label: Label, x: int, y: int) -> Stamp:
    image = _text(label.text, label.size, label.color, label.room)
    halves = ("start", "middle", "end").index(label.anchor)
    return image, (x - image.width * halves // 2, y - (image.height - 1) // 2)


@lru_cache(maxsize=512)
def _box(width: int, height: int, color: str, radius: int, line: int) -> pygame.Surface:
    large = _clear(width, height, color)
    pygame.draw.rect(large, color, large.get_rect(), line * _FINENESS, radius * _FINENESS)
    return pygame.transform.smoothscale(large, (width, height))


@lru_cache(maxsize=256)
def _arch(radius: int, line: int, color: str) -> pygame.Surface:
    large = _clear(2 * radius, radius, color)
    pygame.draw.circle(large, color, large.get_rect().midbottom, large.height, line * _FINENESS)
    return pygame.transform.smoothscale(large, (2 * radius, radius))


def _clear(width: int, height: int, color: str) -> pygame.Surface:
    """Transparent in the shape's own color, so that shrinking leaves no dark fringe."""
    surface = pygame.Surface((width * _FINENESS, height * _FINENESS), pygame.SRCALPHA)
    surface.fill(f"{color}00")
    return surface


@lru_cache(maxsize=2048)
def _text(text: str, size: int, color: str, room: int) -> pygame.Surface:
    try:
        large = _font(size).render(text, True, color)
    except pygame.error:  # fonts die when a program calls `pygame.quit()`
        _font.cache_clear()
        large = _font(size).render(text, True, color)
    width, height = (round(length / _FINENESS) for length in large.size)
    return pygame.transform.smoothscale(large, (min(width, room), height))


@cache
def _font(size: int) -> pygame.font.Font:
    pygame.font.init()
    return pygame.font.Font(pygame.font.get_default_font(), size * _FINENESS)
