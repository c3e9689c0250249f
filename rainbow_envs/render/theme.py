"""The look that the games' pictures share: colors, the page, and the outline of a card."""

from typing import NamedTuple

from rainbow_envs.render.lettering import player_title
from rainbow_envs.render.shapes import Box, Group, Label, Picture, Shape

NIGHT, PANEL, FAINT, BACK = "#14162b", "#222646", "#363c68", "#454b73"
WHITE, MUTED, GOLD, ALARM = "#f6f4ee", "#a4abd6", "#ffd666", "#ff8f8f"
FACES = {
    "red": "#dc3b45",
    "orange": "#f58f29",
    "yellow": "#f7d942",
    "green": "#3fbf72",
    "blue": "#48a9f0",
    "indigo": "#6558f5",
    "violet": "#cf7bea",
    "wild": WHITE,
}

GAP = 8
_HEADER, _NARROW_HEADER, _FOOTER = 48, 26, 40
_VIDEO_BLOCK = 16  # video encoders rescale a frame that is not made of whole blocks


def ink_on(color: str) -> str:
    """The color of lettering on a card."""
    return WHITE if color in ("red", "indigo") else NIGHT


def card_height(width: int) -> int:
    return width * 11 // 8


def card_box(width: int, color: str, line: int = 0) -> Box:
    return Box(0, 0, width, card_height(width), color, width // 6, line)


def card_ring(width: int, color: str) -> Box:
    """What draws the eye to a card."""
    return Box(-3, -3, width + 6, card_height(width) + 6, color, width // 6 + 3, 2)


def panel(width: int, height: int, outline: str | None = None) -> list[Shape]:
    fill = Box(0, 0, width, height, PANEL, 10)
    return [fill, fill._replace(color=outline, line=2)] if outline else [fill]


class Look(NamedTuple):
    """Which of its layouts a picture takes."""

    narrow: bool = False  # for a phone
    plain: bool = False  # for a player: no notation, and no header or footer

    @property
    def margin(self) -> int:
        return 2 if self.narrow or self.plain else 16

    @property
    def inner(self) -> int:
        """The width between the margins."""
        return 370 if self.narrow else 832

    @property
    def top(self) -> int:
        """Where the content begins."""
        return self.margin if self.plain else _NARROW_HEADER if self.narrow else _HEADER

    @property
    def small(self) -> int:
        """The size of the smallest lettering."""
        return 12 if self.narrow else 11

    def seats(self, count: int, viewer: int | None) -> list[int]:
        """In the order of play. A player's own comes first."""
        first = viewer if self.plain and viewer else 0
        return [(first + step) % count for step in range(count)]

    def seat_title(self, seat: int, viewer: int | None) -> str:
        return player_title(seat, viewer) if self.plain else f"player {seat}"

    def grid(
        self, count: int, most_columns: int, top: int, height: int
    ) -> list[tuple[int, int, int]]:
        """The `x`, `y` and width of `count` equal cells that fill the width in even rows."""
        rows = -(-count // most_columns)
        columns = -(-count // rows)
        width = (self.inner + GAP) // columns - GAP
        places = (divmod(cell, columns) for cell in range(count))
        return [
            (self.margin + column * (width + GAP), top + row * (height + GAP), width)
            for row, column in places
        ]

    def page(
        self, title: str, status: str, content: list[Group], bottom: int, news: str, verdict: str
    ) -> Picture:
        """`content` ends at `bottom`. Below it are the last move and, at the end, the verdict."""
        left, inner, width = self.margin, self.inner, self.inner + 2 * self.margin
        if self.plain or self.narrow:
            header = Label(width // 2, self.top // 2, status, 13, MUTED, "middle", inner)
            above: list[Shape] = [] if self.plain else [header]
            return Picture(width, bottom + self.margin, NIGHT, (*above, *content))
        height = -(-(bottom + _FOOTER) // _VIDEO_BLOCK) * _VIDEO_BLOCK
        footer, right = (bottom + height) // 2, left + inner
        news_room = inner // 2 - GAP if verdict else inner
        parts: tuple[Shape, ...] = (
            Label(left, self.top // 2, title, 22, WHITE),
            Label(right, self.top // 2, status, 14, MUTED, "end"),
            *content,
            Label(left, footer, news, 15, WHITE, room=news_room),
            Label(right, footer, verdict, 15, GOLD, "end", inner // 2),
        )
        return Picture(width, height, NIGHT, parts)


WIDE = Look()
