"""Replays: a game's start, moves and result as JSON Lines, verified by playing them again."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import (
    choice,
    flag,
    format_version,
    items,
    normalized,
    number,
    shown,
    table,
    with_plain_keys,
)
from rainbow_envs.support.errors import IllegalMoveError, InputError
from rainbow_envs.support.files import PathLike, parse_json, read_text
from rainbow_envs.support.outputs import write_atomically

FORMAT, VERSION = "rainbow-replay", 3
MAX_REPLAY_BYTES = 1 << 30  # holds any game, at the highest `max_cycles`
_TIMED_VERSION, _MAX_SECONDS = 3, 1e9


class Timing(NamedTuple):
    """How a move was made, with an entry for each seat that acted in it."""

    seconds: tuple[float | None, ...]  # `None` where a tick ran out before the person chose
    hinted: tuple[bool, ...]  # whether the seat had seen a hint for it


@dataclass
class Replay:
    """A recorded game: where it started, and its moves.

    Attributes:
        start: The `Game` before the first move.
        moves: Each move, as `Game.last_move` reported it.
        notes: Any JSON values to keep with the game, such as who played.
        timings: For moves by people, by their index in `moves`: the `seconds` that each seat took,
            and whether it was `hinted`.
    """

    start: BaseGame[Any, Any]
    moves: list[Any] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    timings: dict[int, Timing] = field(default_factory=dict)

    def games(self) -> Iterator[BaseGame[Any, Any]]:
        """Yield the game at the start, and after each move."""
        game = self.start.clone()
        yield game.clone()
        for move in self.moves:
            game.play(move)
            yield game.clone()

    def final(self) -> BaseGame[Any, Any]:
        """The game after the last move."""
        game = self.start.clone()
        for move in self.moves:
            game.play(move)
        return game

    def to_arrays(self) -> dict[str, Array]:
        """One row for each action that a seat took, for offline RL and imitation.

        `reward` is what that seat received from this action until its next one. Its last row is
        marked `terminated` or `truncated` if the game ended.
        """
        game = self.start.clone()
        rows: list[dict[str, Any]] = []
        latest: dict[int, dict[str, Any]] = {}
        owed = np.zeros(game.num_players)
        for move in self.moves:
            for actions in game.actions_for(move):
                for seat, action in zip(game.actors, actions, strict=True):
                    latest[seat] = game.observe(seat) | {"action": action, "player": seat}
                    latest[seat] |= {"reward": 0.0, "terminated": False, "truncated": False}
                    rows.append(latest[seat])
                owed += game.step(actions)
                for seat, row in latest.items():
                    row["reward"], owed[seat] = row["reward"] + owed[seat], 0
        for row in latest.values() if game.is_over else ():
            row["truncated" if game.is_truncated else "terminated"] = True
        columns: dict[str, tuple[Any, ...]] = {
            "observation": (np.int8, game.encoding.observation.size),
            "action_mask": (np.int8, game.encoding.num_actions),
            "action": (np.int64,),
            "reward": (np.float32,),
            "player": (np.int8,),
            "terminated": (bool,),
            "truncated": (bool,),
        }
        return {
            name: np.array([row[name] for row in rows], dtype).reshape(len(rows), *shape)
            for name, (dtype, *shape) in columns.items()
        }

    def save(self, path: PathLike) -> None:
        """Write the replay as JSON Lines.

        Args:
            path: The file to write.
        """
        start = self.start.to_dict()
        header = {"format": FORMAT, "version": _TIMED_VERSION if self.timings else start["version"]}
        header |= {"game": start.pop("game"), "options": start.pop("options"), "start": start}
        lines: list[dict[str, Any]] = [header | {"notes": self.notes}]
        game = self.start.clone()
        for index, move in enumerate(self.moves):
            game.play(move)
            timing = self.timings[index]._asdict() if index in self.timings else {}
            lines.append({"move": game.last_move, **timing})
        lines.append({"result": _result_of(game, len(self.moves))})
        try:
            text = "".join(json.dumps(line) + "\n" for line in lines)
        except (TypeError, ValueError) as error:
            raise InputError(f"notes must hold only JSON values: {error}") from None
        if len(text) > MAX_REPLAY_BYTES:
            raise InputError(f"a replay may take {MAX_REPLAY_BYTES >> 20} MB; shorten its notes")
        write_atomically(path, text)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a replay, and check that each move is legal and that the result follows.

        Args:
            path: The file to read.
        """
        numbered = enumerate(read_text(path, MAX_REPLAY_BYTES).split("\n"), 1)
        lines = [(line, text) for line, text in numbered if text.strip()] or [(1, "")]
        line, text = lines[0]
        try:
            replay = cls._from_header(parse_json(text, "the header"))
            game, keys = replay.start.clone(), ("move", "result", *Timing._fields)
            for line, text in lines[1:]:
                entry = table(parse_json(text, "it"), "the line", optional=keys)
                if entry.keys() == {"result"}:
                    _check_result(entry["result"], game, len(replay.moves), line == lines[-1][0])
                    return replay
                if "move" not in entry or "result" in entry:
                    raise InputError("a line holds either a move or the result")
                if len(entry) > 1:
                    actors = game.spec.num_actors(game.options)
                    replay.timings[len(replay.moves)] = _timing_in(entry, actors)
                game.play(entry["move"])
                replay.moves.append(game.last_move)
            raise InputError("the replay is cut short: no result line follows")
        except (InputError, IllegalMoveError) as error:
            raise InputError(f"{path}, line {line}: {error}") from None

    @classmethod
    def _from_header(cls, line: object) -> Self:
        header = with_plain_keys(line, "the header")
        format_version(header.get("version", 1), "the replay", VERSION)  # it explains unknown keys
        table(header, "the header", ("format", "version", "game", "options", "start"), ("notes",))
        choice(header["format"], "format", (FORMAT,))
        spec, notes = find_game(header["game"]), header.get("notes", {})
        if not isinstance(notes, dict):
            raise InputError(f"notes must be a table of keys and values, not {shown(notes)}")
        start = with_plain_keys(header["start"], "start")
        position = start | {"game": spec.id, "options": header["options"]}
        return cls(spec.game_type.from_dict(position), notes=notes)


def _timing_in(entry: dict[str, Any], actors: int) -> Timing:
    table(entry, "a timed move", ("move", *Timing._fields))
    seconds, hinted = (items(entry[key], key, actors, actors) for key in Timing._fields)
    return Timing(
        tuple(
            None if each is None else number(each, "seconds", 0, _MAX_SECONDS) for each in seconds
        ),
        tuple(flag(each, "hinted") for each in hinted),
    )


def _result_of(game: BaseGame[Any, Any], moves: int) -> dict[str, Any]:
    ending = "truncated" if game.is_truncated else "terminated" if game.is_over else "unfinished"
    return {"moves": moves, "ending": ending, "scores": list(game.scores)}


def _check_result(result: object, game: BaseGame[Any, Any], moves: int, is_last: bool) -> None:
    if not is_last:
        raise InputError("the result must be the last line")
    actual = _result_of(game, moves)
    for name, value in table(result, "result", actual).items():
        if (normalized(value) if isinstance(value, str) else value) != actual[name]:
            raise InputError(
                f"result.{name} is {shown(value)}, but the moves give {actual[name]!r}"
            )
