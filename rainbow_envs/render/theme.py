"""The look that the games' pictures share: colors, the page, and the outline of a card."""

from collections.abc import Iterable

from rainbow_envs.render.shapes import Box, Label, Picture, Shape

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

WIDTH, MARGIN, GAP = 864, 16, 8
INNER = WIDTH - 2 * MARGIN
TOP = 48  # where a page's content begins
_FOOTER = 40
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


def grid(count: int, most_columns: int, top: int, height: int) -> list[tuple[int, int, int]]:
    """The `x`, `y` and width of `count` equal cells that fill the page's width in even rows."""
    rows = -(-count // most_columns)
    columns = -(-count // rows)
    width = (INNER + GAP) // columns - GAP
    return [
        (MARGIN + cell % columns * (width + GAP), top + cell // columns * (height + GAP), width)
        for cell in range(count)
    ]


def page(
    title: str, status: str, content: Iterable[Shape], bottom: int, news: str, verdict: str
) -> Picture:
    """`content` ends at `bottom`. Below it are the last move and, at the end, the verdict."""
    height = -(-(bottom + _FOOTER) // _VIDEO_BLOCK) * _VIDEO_BLOCK
    footer, right = (bottom + height) // 2, WIDTH - MARGIN
    news_room = INNER // 2 - GAP if verdict else INNER
    parts = (
        Label(MARGIN, TOP // 2, title, 22, WHITE),
        Label(right, TOP // 2, status, 14, MUTED, "end"),
        *content,
        Label(MARGIN, footer, news, 15, WHITE, room=news_room),
        Label(right, footer, verdict, 15, GOLD, "end", INNER // 2),
    )
    return Picture(WIDTH, height, NIGHT, parts)
