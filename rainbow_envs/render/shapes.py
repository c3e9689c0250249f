"""Pictures as plain values, so that one layout serves pygame, GIFs and the web pages.

Lengths are pixels, and `y` runs down. Shapes are hashable, so whatever repeats is painted once.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias


class Box(NamedTuple):
    """A rounded rectangle: filled, or only an outline `line` thick."""

    x: int
    y: int
    width: int
    height: int
    color: str
    radius: int = 0
    line: int = 0


class Arch(NamedTuple):
    """The upper half of a ring about `x, y`, from `radius` inwards."""

    x: int
    y: int
    radius: int
    line: int
    color: str


class Label(NamedTuple):
    """One line of text, centered on `y`, and squeezed if it is wider than `room`."""

    x: int
    y: int
    text: str
    size: int
    color: str
    anchor: str = "start"  # or "middle" or "end": the part of the text that lies at `x`
    room: int = 1 << 12


class Group(NamedTuple):
    """Shapes placed from `x, y`, later ones on top."""

    x: int
    y: int
    parts: tuple["Shape", ...]
    spot: str = ""  # the name by which a page finds it, to click it or to move a card there


Shape: TypeAlias = Box | Arch | Label | Group


class Picture(NamedTuple):
    """Each group among `parts` is a panel, which nothing else overlaps."""

    width: int
    height: int
    background: str
    parts: tuple[Shape, ...]


class Catalog:
    """Pictures for a page's script: each distinct shape once, as `[kind, *fields]`."""

    def __init__(self) -> None:
        self.shapes: list[list[Any]] = []
        self._numbers: dict[Shape, int] = {}

    def frame(self, picture: Picture) -> tuple[int, int, list[int]]:
        """A picture's width and height, and the places of its parts in `shapes`."""
        return picture.width, picture.height, list(map(self._number, picture.parts))

    def _number(self, shape: Shape) -> int:
        if (number := self._numbers.get(shape)) is None:
            fields: dict[str, Any] = shape._asdict()
            if isinstance(shape, Group):
                fields["parts"] = list(map(self._number, shape.parts))
            number = self._numbers[shape] = len(self.shapes)
            self.shapes.append([type(shape).__name__, *fields.values()])
        return number


def group(x: int, y: int, parts: Iterable[Shape], spot: str = "") -> Group:
    return Group(x, y, tuple(parts), spot)


def disc(x: int, y: int, radius: int, color: str) -> Box:
    return Box(x - radius, y - radius, 2 * radius, 2 * radius, color, radius)
