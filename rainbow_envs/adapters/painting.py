"""Pictures as pixels. Nothing here needs a display."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from rainbow_envs.core.arrays import Array
from rainbow_envs.core.shapes import Arch, Box, Group, Label, Picture, Shape

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame

_FINENESS = 3  # all is drawn this many times too large, then shrunk, for smooth edges

Stamp = tuple[pygame.Surface, tuple[int, int]]


def paint(picture: Picture) -> pygame.Surface:
    surface = pygame.Surface((picture.width, picture.height), depth=32)
    surface.fblits(stamps(picture.parts))
    return surface


def pixels(picture: Picture) -> Array:
    """The picture as a new `[height, width, 3]` array of bytes."""
    array = np.empty((picture.height, picture.width, 3), np.uint8)
    pygame.image.frombuffer(array.data, (picture.width, picture.height), "RGB").blit(paint(picture))
    return array


def stamps(shapes: Iterable[Shape], left: int = 0, top: int = 0) -> Iterator[Stamp]:
    """Each shape's image, and where its corner goes."""
    for shape in shapes:
        x, y = left + shape.x, top + shape.y
        if isinstance(shape, Group):
            yield from stamps(shape.parts, x, y)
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
    if not radius and not line:  # opaque, which is much quicker to copy
        plain = pygame.Surface((width, height), depth=32)
        plain.fill(color)
        return plain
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
    # The font is not kept: it would die if the program called `pygame.quit()`.
    pygame.font.init()
    font = pygame.font.Font(pygame.font.get_default_font(), size * _FINENESS)
    large = font.render(text, True, color)
    width, height = (round(length / _FINENESS) for length in large.size)
    return pygame.transform.smoothscale(large, (min(width, room), height))
