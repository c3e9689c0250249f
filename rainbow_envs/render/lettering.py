"""Cards and names as text, with or without terminal colors."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

COLUMNS = 80
MAX_NAME = 24

# Entries of the 256-color table, as (text, background).
_CARD_COLORS = {
    "red": (231, 160),
    "orange": (16, 208),
    "yellow": (16, 220),
    "green": (16, 41),
    "blue": (16, 39),
    "indigo": (231, 57),
    "violet": (16, 177),
    "wild": (16, 231),
    None: (252, 239),
}


def letter(color: str | None) -> str:
    """What every card carries, so that nothing rests on color alone."""
    return color[0].upper() if color else "?"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """Someone else's text, without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else "?" for character in text)


def seat_names(names: Sequence[str], players: int) -> tuple[str, ...]:
    """A short name for each seat. A long one loses its middle, so "(cheating)" stays."""
    half = (MAX_NAME - 2) // 2
    short = [n if len(n) <= MAX_NAME else f"{n[:half]}..{n[-half:]}" for n in names[:players]]
    return (*map(printable, short), *[""] * (players - len(short)))


def point_of_view(seat: int | None) -> str:
    return "whole table" if seat is None else f"player {seat}'s view"


def player_title(seat: int, viewer: int | None) -> str:
    """A seat as a person at the table calls it. People count from one."""
    return "You" if seat == viewer else f"Player {seat + 1}"


def titled(name: str) -> str:
    return name.replace("_", " ").title()


def wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, COLUMNS, subsequent_indent="  ", break_on_hyphens=False)


@dataclass(frozen=True)
class Pen:
    """Writes the same characters with and without `color`."""

    color: bool

    def card(self, color: str | None) -> str:
        return self._styled(f"[{letter(color)}]", "38;5;{};48;5;{}".format(*_CARD_COLORS[color]))

    def cards(self, colors: Iterable[str | None], places: int = 0, empty: str = "   ") -> str:
        """Cards side by side, filled up to `places` with `empty`."""
        cards = [self.card(color) for color in colors]
        return " ".join(cards + [empty] * (places - len(cards)))

    def bold(self, text: str) -> str:
        return self._styled(text, "1")

    def _styled(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.color and text else text
