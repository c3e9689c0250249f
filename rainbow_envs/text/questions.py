"""Asking one seat for one whole move: the prompt, the second chance, and the random fallback."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from rainbow_envs.core.game import BaseGame, view_with_history
from rainbow_envs.support.errors import IllegalMoveError
from .counts import ReplyCounts
from .replies import ReplyReader
from .wording import UnreadableReplyError, wording_of

DEFAULT_HISTORY = 8
DEFAULT_RETRIES = 1
MAX_RETRIES = 100

_HOW_TO_REPLY = (
    "Choose one move from this list. You may reason first. "
    'Finish with a line that holds "Move:" and then the move or its number.'
)


class Question:
    """Open until `answer` returns a move. It must not outlive the game's next step."""

    def __init__(self, game: BaseGame[Any, Any], seat: int, history: int, retries: int) -> None:
        self._game, self._seat = game, seat
        self._history, self._retries = history, retries
        self._refusals: list[str] = []

    @cached_property
    def legal_moves(self) -> list[str]:
        if self._seat not in self._game.actors:
            return []
        return wording_of(self._game.spec).legal_moves(self._game, self._seat)

    def prompt(self) -> str:
        """The rules come first, so that a model's cache can keep them from move to move."""
        wording = wording_of(self._game.spec)
        view = view_with_history(self._game, self._seat, self._history)
        past = [wording.past_move(entry, self._seat) for entry in reversed(view.history)]
        sections = [
            [f"# {self._game.spec.title}", *wording.rules(view.options)],
            ["# The table", f"You are player {self._seat}.", *wording.table(view)],
            ["# Recent moves, oldest first", *past] if past else [],
            self._request(),
        ]
        text = "\n\n".join("\n".join(lines) for lines in sections if lines)
        return text.encode("ascii", "backslashreplace").decode()

    def _request(self) -> list[str]:
        if self._game.is_over:
            ending = "Time has run out." if self._game.is_truncated else "The game is over."
            return [f"{ending} {self._game.verdict}"]
        if not self.legal_moves:
            return ["It is not your move."]
        numbered = [f"{number}. {move}" for number, move in enumerate(self.legal_moves, 1)]
        refused = [f"Your last reply was refused: {reason}." for reason in self._refusals[-1:]]
        return ["# Your legal moves", *numbered, "", *refused, _HOW_TO_REPLY]

    def read(self, reply: str) -> str:
        """The legal move that a reply chooses. Otherwise `IllegalMoveError` gives the reason."""
        wording = wording_of(self._game.spec)
        notation = partial(wording.notation, self._game, self._seat)
        own_words = reply.removeprefix(self.prompt())  # some libraries return the prompt too
        return ReplyReader(wording.mention, notation, self.legal_moves).read(own_words)

    def answer(self, reply: str, rng: np.random.Generator) -> tuple[str | None, ReplyCounts]:
        """The move to play, or `None` to ask again, and what this reply adds to the counts."""
        try:
            return self.read(reply), ReplyCounts(moves=1)
        except IllegalMoveError as error:
            self._refusals.append(str(error))
            is_unreadable = isinstance(error, UnreadableReplyError)
        counts = ReplyCounts(unreadable=1) if is_unreadable else ReplyCounts(illegal=1)
        if len(self._refusals) <= self._retries:
            return None, counts
        move = self.legal_moves[rng.integers(len(self.legal_moves))]
        return move, counts + ReplyCounts(moves=1, fallbacks=1)

    def actions_for(self, move: str) -> list[int]:
        """This seat's actions, one after the other, for a legal move."""
        if self._game.spec.simultaneous:
            return [self._game.encoding.action_from_text(move)]
        return [action for (action,) in self._game.actions_for(move)]
