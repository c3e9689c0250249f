"""What a game tells the page that people play on. A spot is a named group of its picture."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol


class Choice(NamedTuple):
    """One way to make a move: click all its `spots`, in any order."""

    move: str
    spots: tuple[str, ...]
    verb: str  # the tag on its last spot, or its button's text
    is_button: bool = False  # its spots, if it has any, only offer the button
    key: str = ""  # plays it at once


class Flight(NamedTuple):
    """A card's way from a spot of the picture before a move to one of the picture after it."""

    start: str
    end: str
    vanishes: bool = False  # it does not come to lie at `end`
    is_drawn: bool = False  # it follows the move


class WebControls(Protocol):
    """Made as `WebControls(game, seat)`. Whatever it says is from that seat's view."""

    #: If there are any, the only buttons. They keep their places, for play against a clock.
    fixed_buttons: Sequence[str]

    def rules(self) -> list[tuple[str, str]]:
        """Headings and paragraphs that teach the game under its options."""

    def spots(self) -> dict[str, str]:
        """What can be clicked, each with its name for a screen reader."""

    def choices(self) -> list[Choice]:
        """Every legal move of the seat, which is to move."""

    def prompt(self) -> str:
        """What the seat should do now, and why if it is forced."""

    def attempt(self, spots: Sequence[str]) -> str | None:
        """The move that clicks on these spots were meant for, or `None` if they mean no move.

        It need not be legal. Raises `IllegalMoveError` for a spot that no move can use.
        """

    def in_words(self, reason: str) -> str:
        """The reason for a refusal, without notation."""

    def describe(self, move: str) -> str:
        """A move of the seat, as an instruction."""

    def report(self, after: Any) -> tuple[list[str], list[Flight]]:
        """What happened between this game and the position one move later."""

    def result(self) -> tuple[str, str]:
        """The headline of a finished game, and a line of facts to go below it."""

    def rating(self) -> str:
        """Praise or blame for a finished game, if its rules have any."""
