"""A replay laid out for a viewer: each position, with the move that led to it."""

import json
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from rainbow_envs import InputError, Replay
from rainbow_envs.core.game import BaseGame
from rainbow_envs.render.lettering import printable
from rainbow_envs.support.checks import whole_number

MAX_MOVES = 10_000


@dataclass(frozen=True)
class Story:
    games: list[BaseGame[Any, Any]]
    captions: list[str]  # one for each of `games`
    first: int  # how many moves came before `games[0]`
    names: list[str]  # of the seats, if the notes give them
    notes: list[str]

    @classmethod
    def of(cls, replay: Replay, first: int = 0, last: int | None = None) -> Self:
        """The positions from after move `first` to after move `last`. -9 is nine from the end."""
        total = len(replay.moves)
        first = whole_number(max(0, total + first) if first < 0 else first, "--first", 0, total)
        last = total if last is None else whole_number(last, "--last", first, total)
        require_at_most(MAX_MOVES, last - first, "a viewer")
        games = list(islice(replay.games(), first, last + 1))
        captions = map(caption, games, replay.moves[first:last])
        names = replay.notes.get("players")
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            names = []
        notes = [printable(f"{key}: {_written(value)}") for key, value in replay.notes.items()]
        return cls(games, ["start", *captions], first, names, notes)

    @property
    def viewpoints(self) -> list[int | None]:
        """The whole table, then each seat."""
        return [None, *range(self.games[0].num_players)]


def caption(before: BaseGame[Any, Any], move: Any) -> str:
    return ", ".join(move) if before.spec.simultaneous else f"player {before.actors[0]}: {move}"


def require_at_most(limit: int, moves: int, holder: str) -> None:
    if moves > limit:
        raise InputError(
            f"{holder} holds up to {limit:,} moves, not {moves:,}; "
            "choose a part with --first and --last"
        )


def _written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
