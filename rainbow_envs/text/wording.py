"""What shared code needs to put a game in words. Each game's `prompting.py` fills in `WORDING`."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.errors import IllegalMoveError


class UnreadableReplyError(IllegalMoveError):
    """A reply names no move, or leaves open which of several it means."""


@dataclass(frozen=True)
class Wording:
    """Only `legal_moves` and `notation` get the game, so the prose cannot tell of a hidden card."""

    rules: Callable[[Any], Iterable[str]]  # options -> lines
    table: Callable[[Any], Iterable[str]]  # view -> lines
    past_move: Callable[[Any, int], str]  # an entry of a view's history, the reader's seat -> line
    legal_moves: Callable[[Any, int], list[str]]  # game, seat -> moves in notation
    #: A pattern for a move, legal or not, in lower case and with spaces for `_` and `-`.
    mention: str
    #: game, seat, words that match `mention` -> a legal move, or an `IllegalMoveError`.
    notation: Callable[[Any, int, str], str]


def wording_of(spec: GameSpec) -> Wording:
    wording: Wording = importlib.import_module(f"rainbow_envs.{spec.name}.prompting").WORDING
    return wording


def listed(names: Iterable[str | None]) -> str:
    return ", ".join(name or "unknown" for name in names) or "none"


def player_name(player: int, reader: int) -> str:
    return f"Player {player} (you)" if player == reader else f"Player {player}"
