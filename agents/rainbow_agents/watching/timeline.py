"""A replay laid out for a viewer: each position, with the move that led to it."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from rainbow_agents.watching.review import Review
from rainbow_envs import InputError, Replay
from rainbow_envs.core.game import BaseGame, scene_of
from rainbow_envs.core.house_rules import house_rules
from rainbow_envs.render.lettering import printable
from rainbow_envs.support.checks import whole_number

MAX_MOVES = 10_000
AFTER_A_HINT = " (after a hint)"


@dataclass(frozen=True)
class Timeline:
    games: list[BaseGame[Any, Any]]
    captions: list[str]  # one for each of `games`
    hinted: set[int]  # the numbers of the moves that followed a hint, from 1
    first: int  # how many moves came before `games[0]`
    names: list[str]  # of the seats, if the notes give them
    notes: list[str]
    ending: str  # the result in words; empty if the replay goes on past `games`
    review: Review | None = None

    @classmethod
    def of(cls, replay: Replay, first: int = 0, last: int | None = None) -> Self:
        """The positions from after move `first` to after move `last`. -9 is nine from the end."""
        total = len(replay.moves)
        first = whole_number(max(0, total + first) if first < 0 else first, "--first", 0, total)
        last = total if last is None else whole_number(last, "--last", first, total)
        require_at_most(MAX_MOVES, last - first, "a viewer")
        earlier = max(0, first - 1)  # the first caption needs the position before it
        games = list(islice(replay.games(), earlier, last + 1))
        captions = ["start", *map(caption, games, games[1:])]
        hinted = {index + 1 for index, timing in replay.timings.items() if any(timing.hinted)}
        captions = [text + AFTER_A_HINT * (n in hinted) for n, text in enumerate(captions, earlier)]
        if first:
            del games[0], captions[0]
        names = replay.notes.get("players")
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            names = []
        ending = _ending(games[-1]) if last == total else ""
        return cls(games, captions, hinted, first, names, _notes(replay), ending)

    @property
    def last(self) -> int:
        """How many moves came before `games[-1]`."""
        return self.first + len(self.games) - 1

    @property
    def viewpoints(self) -> list[int | None]:
        """The whole table, then each seat."""
        return [None, *range(self.games[0].num_players)]


def caption(before: BaseGame[Any, Any], after: BaseGame[Any, Any]) -> str:
    """Who made the move between two positions and, where seats race, what came of it."""
    if not before.spec.simultaneous:
        return f"player {before.actors[0]}: {after.last_move}"
    scene, seats_by_outcome = scene_of(after, 0), defaultdict(list)
    for seat in before.actors:
        seats_by_outcome[scene.outcome(seat)].append(str(seat))
    return "; ".join(
        f"player{'s' * (len(seats) > 1)} {', '.join(seats)}: {outcome}"
        for outcome, seats in seats_by_outcome.items()
    )


def _ending(game: BaseGame[Any, Any]) -> str:
    if not game.is_over:
        return "The replay stops here, with the game unfinished."
    return f"Truncated by max_cycles. {game.verdict}" if game.is_truncated else game.verdict


def require_at_most(limit: int, moves: int, holder: str) -> None:
    if moves > limit:
        raise InputError(
            f"{holder} holds up to {limit:,} moves, not {moves:,}; "
            "choose a part with --first and --last"
        )


def _notes(replay: Replay) -> list[str]:
    rules = house_rules(replay.start.spec, replay.start.options)
    notes = [f"house rule: {power} replaced by {label}" for power, label in rules.items()]
    notes += [f"{key}: {_in_words(value)}" for key, value in replay.notes.items()]
    return list(map(printable, notes))


def _in_words(note: object) -> str:
    match note:
        case dict():
            pairs = (f"{key} {_within(each)}" for key, each in note.items())
            return ", ".join(pairs) or "none"
        case list() | tuple():
            return ", ".join(map(_within, note)) or "none"
        case bool():
            return "yes" if note else "no"
    return "none" if note is None else str(note)


def _within(note: object) -> str:
    return f"({_in_words(note)})" if isinstance(note, dict | list | tuple) else _in_words(note)
