"""Keeping the file of a game that is being played up to date."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from rainbow_agents.watching.live_game import LiveGame
from rainbow_envs import InputError
from rainbow_envs.support.outputs import check_writable, explaining_failure

_REST = 10  # times as long as a save took, so that a long or fast game is hardly slowed


class Autosave:
    """Saves as the game goes on, because Windows gives no notice before it closes a console.

    A file that is already at `path` stays until a move has been played.
    """

    def __init__(self, live: LiveGame, path: Path) -> None:
        self._live, self._path = live, path
        self._rests_until = 0.0
        self._moves_saved: int | None = None

    def __enter__(self) -> Self:
        check_writable(self._path, "--save")
        if not self._path.exists():
            self._save()  # claims the name
        if self._path.is_file():  # a pipe is to get the game once
            self._live.after_move = self._save_in_passing
        return self

    def __exit__(self, *error: object) -> None:
        self.bring_up_to_date()

    def bring_up_to_date(self) -> None:
        moves = len(self._live.replay.moves)
        if moves != self._moves_saved and (moves or not self._path.is_file()):
            self._save()

    @property
    def is_written(self) -> bool:
        return self._moves_saved is not None

    def _save_in_passing(self) -> None:
        if (started := time.monotonic()) >= self._rests_until:
            with suppress(InputError):  # the last save tries again, and tells
                self._save()
            self._rests_until = started + _REST * (time.monotonic() - started)

    def _save(self) -> None:
        with explaining_failure(self._path, "--save"):
            self._live.replay.save(self._path)
        self._moves_saved = len(self._live.replay.moves)
