"""A language model as a policy."""

from collections.abc import Callable, Sequence

import numpy as np

from rainbow_envs.core.history import MAX_HISTORY
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.seating.policy import Seated
from rainbow_envs.support.checks import shown, whole_number
from rainbow_envs.support.errors import InputError
from rainbow_envs.text.counts import ReplyCounts
from rainbow_envs.text.questions import DEFAULT_HISTORY, DEFAULT_RETRIES, MAX_RETRIES, Question

Ask = Callable[[list[str]], Sequence[str | None]]


class TextPolicy:
    """A language model as a policy.

    Args:
        ask: A function that takes a list of prompts, and returns a list of replies.
        retries: How many times an unreadable or illegal reply is asked for again, before a random
            legal move takes its place.
        history: How many of the last moves a prompt lists. `None` uses the table's option of that
            name, or 8 where that is off.

    Attributes:
        replies: Counts of its `moves`, of `unreadable` and `illegal` replies, and of the random
            `fallbacks`.
        wants_games: As a `Policy`, it is given games that are resampled for its seat.
        wants_history: Those games hold as many of the last moves as a prompt can list.
        memory_size: Each seat remembers the action that completes its half-made move.
    """

    wants_games = True
    wants_history = MAX_HISTORY
    memory_size = 1

    def __init__(
        self, ask: Ask, *, retries: int = DEFAULT_RETRIES, history: int | None = None
    ) -> None:
        if not callable(ask):
            raise InputError(f"ask is a function from prompts to replies, not {shown(ask)}")
        self.ask = ask
        self.retries = whole_number(retries, "retries", 0, MAX_RETRIES)
        self.history = None if history is None else whole_number(history, "history", 0, MAX_HISTORY)
        self.replies = ReplyCounts()
        self._fallback_rng = np.random.default_rng()

    def seed(self, seed: int) -> None:
        """Seed the random fallback moves, and `ask` too if it has a `seed` method.

        Args:
            seed: The seed for both.
        """
        self._fallback_rng = np.random.default_rng(seed)
        if callable(seed_ask := getattr(self.ask, "seed", None)):
            seed_ask(seed)

    def __call__(self, seated: Sequence[Seated], masks: Array, memory: Array) -> Array:
        actions = memory[:, 0].astype(np.int64) - 1
        memory[:] = 0
        questions = {
            row: Question(game, seat, self._history_at(game.options), self.retries)
            for row, (game, seat) in enumerate(seated)
            if not game.is_mid_move or actions[row] < 0
        }
        while questions:
            replies = self._replies_to([question.prompt() for question in questions.values()])
            for row, reply in zip(list(questions), replies, strict=True):
                move, counts = questions[row].answer(reply, self._fallback_rng)
                self.replies += counts
                if move is not None:
                    actions[row], *rest = questions.pop(row).actions_for(move)
                    memory[row] = rest[0] + 1 if rest else 0
        return actions

    def _history_at(self, options: BaseOptions) -> int:
        return (options.history or DEFAULT_HISTORY) if self.history is None else self.history

    def _replies_to(self, prompts: list[str]) -> list[str]:
        """`None`, which services give for a refusal, is an empty reply."""
        count, replies = len(prompts), self.ask(prompts)
        is_list = isinstance(replies, list | tuple | np.ndarray) and len(replies) == count
        if not is_list or not all(isinstance(reply, str | None) for reply in replies):
            raise InputError(
                f"ask must return a list of {count} string(s), one a prompt, not {shown(replies)}"
            )
        return [reply or "" for reply in replies]
