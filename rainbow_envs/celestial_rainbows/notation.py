"""Moves as text: `build up0:red`, `swap down:blue row1:green`, `power prism`, `end`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from rainbow_envs.core.cards import COLORS
from rainbow_envs.core.record import MAX_PLAYERS
from rainbow_envs.support.checks import choice, shown
from rainbow_envs.support.errors import IllegalMoveError, InputError
from .moves import END, KARMA, POWER, SWAP, move_of, parts_of
from .state import DOWN, NUM_POWERS, POWERS, ROW, UP, card_at, color_of, place_of

KINDS = ("", "build", "swap", "karma", "last-resort", "power", "end")
_EXAMPLES = {
    "build": "build up0:red",
    "swap": "swap down:blue row1:green",
    "karma": "karma up2:wild row0:red",
    "last-resort": "last-resort down:violet",
    "power": "power prism",
    "end": "end",
}
_PLACES = {
    "down": DOWN,
    **{f"up{seat}": UP + seat for seat in range(MAX_PLAYERS)},
    **{f"row{row}": ROW + row for row in range(NUM_POWERS)},
}
_MAX_LENGTH = 200


class Card(NamedTuple):
    place: str
    color: str

    def __str__(self) -> str:
        return f"{self.place}:{self.color}"


@dataclass(frozen=True)
class Move:
    """One whole move. `str(move)` is its notation, such as `swap down:blue row1:green`.

    Attributes:
        kind: `"build"`, `"swap"`, `"karma"`, `"last-resort"`, `"power"` or `"end"`.
        cards: The cards that it uses, each with its `place` and `color`.
        power: The name of the Magic Power that it uses, if any.
    """

    kind: str
    cards: tuple[Card, ...] = ()
    power: str | None = None

    def __str__(self) -> str:
        return " ".join([self.kind, *map(str, self.cards), *([self.power] if self.power else [])])


def card_named(card: int) -> Card:
    place = place_of(card)
    name = "down" if place < UP else f"up{place - UP}" if place < ROW else f"row{place - ROW}"
    return Card(name, COLORS[color_of(card)])


@lru_cache(maxsize=1 << 16)
def move_named(move: int) -> Move:
    kind, first, second = parts_of(move)
    if kind in (POWER, END):
        return Move(KINDS[kind], power=POWERS[first] if kind == POWER else None)
    cards = (first, second) if kind in (SWAP, KARMA) else (first,)
    return Move(KINDS[kind], tuple(map(card_named, cards)))


def read_card(text: object, mover: int) -> int:
    place, _, color = str(text).partition(":")
    number = _PLACES[choice(place, "the place", _PLACES)]
    color_number = COLORS.index(choice(color, "the color", COLORS))
    return card_at(number + mover if number == DOWN else number, color_number)


def read_move(move: object, mover: int) -> int:
    """The number of a move or its notation. It need not be legal."""
    try:
        if not isinstance(move, Move | str) or len(str(move)) > _MAX_LENGTH:
            raise InputError("give one of legal_moves(), or notation such as 'build up0:red'")
        text = re.sub(r"\s*:\s*", ":", str(move).lower())
        text = re.sub(r"\b(last|second)\s+", r"\1-", text)
        name, *words = text.split() or [""]
        name = choice(name, "the kind of move", _EXAMPLES)
        if len(words) != _EXAMPLES[name].count(" "):
            raise InputError(f"write it like {_EXAMPLES[name]!r}")
        if name == "power":
            return move_of(POWER, POWERS.index(choice(words[0], "the power", POWERS)), 0)
        first, second, *_ = [*sorted(read_card(word, mover) for word in words), 0, 0]
        return move_of(KINDS.index(name), first, second)
    except InputError as error:
        raise IllegalMoveError(f"cannot read the move {shown(move)}: {error}") from None
