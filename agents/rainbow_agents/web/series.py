"""The games that are played at one table, and what hands out its seats."""

import hashlib
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path

from rainbow_agents.watching.autosave import Autosave, holds_something, new_replay_path
from rainbow_agents.watching.hints import Adviser
from rainbow_agents.watching.in_terminal import replay_command
from rainbow_agents.watching.lineup import Lineup
from rainbow_agents.watching.terminal import Terminal
from rainbow_envs import InputError
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.render.lettering import player_title
from rainbow_envs.support.outputs import check_writable


def new_key() -> str:
    """The part of a link that cannot be guessed."""
    return secrets.token_urlsafe(18)


def is_key(text: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{24}", text, re.ASCII))


def digest(key: str) -> str:
    """Keys are looked up and stored by this, so that neither a file nor a delay gives one away."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


class Series(ABC):
    people: list[int]
    pace: float
    number = 0  # of the game in hand, from 1
    adviser: Adviser | None = None
    total: int | None = None  # how many games there are, if that is fixed
    #: A participant's. Such a table is blind, and can be dropped and made again from its files.
    code: str | None = None

    @abstractmethod
    def deal(self) -> Autosave:
        """The next game, with its file."""

    def on_ended(self, game: Autosave) -> None:  # noqa: B027
        """Called once a game has been saved for the last time, finished or not."""


class Host(ABC):
    @abstractmethod
    def opened(self) -> AbstractContextManager[dict[str, str]]:
        """Claim the files, and give each link's path by whom it is for."""

    @abstractmethod
    def seat_for(self, key: str) -> tuple[Series, int] | None:
        """What the key in a person's link opens."""

    def is_invitation(self, key: str) -> bool:
        return False

    def admit(self, key: str) -> None:
        """Give a new visitor, who came by invitation, the seat that this key opens."""
        raise InputError("this server has no invitation")


class Rematches(Series, Host):
    """One table, whose people play as often as they like."""

    def __init__(
        self, lineup: Lineup, seed: int, adviser: Adviser | None, pace: float, path: Path | None
    ) -> None:
        self.people, self.adviser, self.pace = lineup.people, adviser, pace
        self._lineup, self._seed, self._path = lineup, seed, path
        self._seats: dict[str, int] = {}
        self._terminal = Terminal()

    @contextmanager
    def opened(self) -> Iterator[dict[str, str]]:
        check_writable(self._path or self._next_path(), "--save")
        if self._path and (path := self._next_path()) != self._path:
            self._terminal.tell_of_file(f"{self._path} exists, so the first game goes to {path}.")
        keys = {seat: new_key() for seat in self.people}
        self._seats = {digest(key): seat for seat, key in keys.items()}
        yield {player_title(seat, None): f"/seat/{key}" for seat, key in keys.items()}

    def seat_for(self, key: str) -> tuple[Series, int] | None:
        seat = self._seats.get(digest(key))
        return None if seat is None else (self, seat)

    def deal(self) -> Autosave:
        seed = derive_seed("rematch", self._seed, self.number) if self.number else self._seed
        game = Autosave(self._lineup.deal(seed), self._next_path())
        game.claim()
        if self.adviser:
            self.adviser.watch(game.live)
        self.number += 1
        return game

    def _next_path(self) -> Path:
        if self._path is None:
            return new_replay_path(self._lineup.spec)
        if not (self.number or holds_something(self._path)):
            return self._path
        numbered = (self._path.with_stem(f"{self._path.stem}-{n}") for n in count(2))
        return next(path for path in numbered if not path.exists())

    def on_ended(self, game: Autosave) -> None:
        self._terminal.tell_of_file(f"To see game {self.number} again: {replay_command(game.path)}")
