"""Keeping the file of a game that is being played up to date."""

import shutil
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Self

from rainbow_agents.watching.live_game import LiveGame
from rainbow_envs import InputError
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.outputs import check_writable, explaining_failure

_REST = 10  # times as long as a save took, so that a long or fast game is hardly slowed


def new_replay_path(spec: GameSpec) -> Path:
    stem = f"{spec.command_name}-{time.strftime('%Y%m%d')}"
    return next(
        path for n in count(1) if not (path := Path("replays", f"{stem}-{n}.jsonl")).exists()
    )


def holds_something(path: Path) -> bool:
    """Whether a save would replace anything. It would not in a pipe or an empty file."""
    return path.is_file() and path.stat().st_size > 0


class Autosave:
    """Saves as the game goes on, because Windows gives no notice before it closes a console.

    A file that is already at `path` stays until a move has been played. In a `with` block, it is
    then copied to `backup`.
    """

    def __init__(self, live: LiveGame, path: Path, flag: str = "--save") -> None:
        self.live, self.path, self._flag = live, path, flag
        self.backup: Path | None = None
        self._has_older_file = False
        self._rests_until = 0.0
        self._moves_saved: int | None = None

    def __enter__(self) -> Self:
        self.claim()
        self._has_older_file = not self.is_written and holds_something(self.path)
        self.live.after_move = self.save_in_passing
        return self

    def __exit__(self, *error: object) -> None:
        self.bring_up_to_date()

    def claim(self) -> None:
        """Refuse a path that cannot be written, and keep a new one from other games."""
        check_writable(self.path, self._flag)
        if not self.path.exists():
            self.save()

    def bring_up_to_date(self) -> None:
        moves = len(self.live.replay.moves)
        if moves != self._moves_saved and (moves or not self.path.is_file()):
            self.save()

    @property
    def is_written(self) -> bool:
        return self._moves_saved is not None

    def save_in_passing(self) -> None:
        # A pipe is to get the game once.
        if (started := time.monotonic()) >= self._rests_until and self.path.is_file():
            with suppress(InputError):  # the last save tries again, and tells
                self.save()
            self._rests_until = started + _REST * (time.monotonic() - started)

    def save(self) -> None:
        with explaining_failure(self.path, self._flag):
            if self._has_older_file and not self.backup:
                older = self.path.resolve()
                numbered = (Path(f"{older}.{n}") for n in count(1))
                self.backup = Path(shutil.copy2(older, next(p for p in numbered if not p.exists())))
            self.live.replay.save(self.path)
        self._moves_saved = len(self.live.replay.moves)
