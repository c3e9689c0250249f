"""Recording the games of a PettingZoo environment as replays."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.wrappers import BaseParallelWrapper, BaseWrapper

from rainbow_envs.adapters.multi_agent import MultiAgentEnv, current_game, listening
from rainbow_envs.core.game import BaseGame, engine_of
from rainbow_envs.core.replay import Replay
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike, as_path
from rainbow_envs.support.outputs import draft_of


class _Recorder:
    """Listens to the innermost env, since a wrapper between may play many moves or deal anew."""

    env: Any
    _earlier_unsaved: tuple[Replay, ...] = ()
    _left_at: bytes | None = None  # the game's record, as the last call left it

    def __init__(self, env: Any, folder: PathLike | None) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self.folder = None if folder is None else _made_folder(folder)
        self.replay: Replay | None = None  # of the game in progress, or the one that just ended
        self._is_saved = True
        self._file_number = 0

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        with self._recording():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        game = current_game(self.env)
        if game and (self.replay is None or self._left_at not in (None, _record_of(game))):
            self.on_deal(game)  # it was dealt or moved without us, so go on from where it stands
        with self._recording():
            return self.env.step(action)

    def close(self) -> None:
        try:
            self._save(with_latest=True)
        finally:
            self.env.close()

    def on_deal(self, game: BaseGame[Any, Any]) -> None:
        if self.replay and self.folder and not self._is_saved:
            self._earlier_unsaved += (self.replay,)
        self.replay, self._is_saved = Replay(game.clone()), True

    def on_move(self, game: BaseGame[Any, Any]) -> None:
        if game.is_mid_move:
            return
        if self.replay is None or self.replay.start.is_mid_move:
            self.on_deal(game)  # a replay holds whole moves
        else:
            self.replay.moves.append(game.last_move)
            self._is_saved = False

    @contextlib.contextmanager
    def _recording(self) -> Iterator[None]:
        """Files are written after the env's call, so that a full disk cannot cut a step short."""
        table = self.env.unwrapped
        try:
            with listening(table, self):
                yield
        finally:
            if game := current_game(table):
                self._left_at = _record_of(game)
                self._save(with_latest=game.is_over or not table.agents)

    def _save(self, with_latest: bool) -> None:
        """What fails to be saved is kept, and tried again in the next call."""
        if self.folder is None:
            return
        while self._earlier_unsaved:
            self._write(self._earlier_unsaved[0], self.folder)
            self._earlier_unsaved = self._earlier_unsaved[1:]
        if with_latest and self.replay and not self._is_saved:
            self._write(self.replay, self.folder)
            self._is_saved = True

    def _write(self, replay: Replay, folder: Path) -> None:
        """Under the first free number, so that several processes can share a folder."""
        while True:
            path = folder / f"game-{self._file_number:06}.jsonl"
            if not path.exists():
                with draft_of(path) as draft:
                    if not path.exists():  # now that no other process can take it
                        return replay.save(draft)
            self._file_number += 1

    def __getstate__(self) -> dict[str, Any]:
        """An unpickled game is rebuilt from its position, so its bytes may differ."""
        return vars(self) | {"_left_at": None}


def _record_of(game: BaseGame[Any, Any]) -> bytes:
    return engine_of(game).states.tobytes()


def _made_folder(folder: PathLike) -> Path:
    """Absolute, so that a worker or a later `chdir` does not scatter the replays."""
    try:
        path = as_path(folder).absolute()
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot save replays in {folder}: {error.strerror}") from None
    return path


class _AECRecorder(_Recorder, BaseWrapper):  # type: ignore[misc]
    def agent_iter(self, max_iter: int = 2**63) -> Any:
        return self.env.agent_iter(max_iter)


class _ParallelRecorder(_Recorder, BaseParallelWrapper):  # type: ignore[misc]
    pass


def record(env: AECEnv | ParallelEnv, folder: PathLike | None = None) -> Any:
    """Wrap a PettingZoo environment so that its `replay` holds the latest game, as a `Replay`.

    Args:
        env: The `env()` or `parallel_env()` of one of our games, under any wrappers.
        folder: Where to save every game. Many envs may share one. `None` saves nothing.
    """
    is_pettingzoo = isinstance(env, AECEnv | ParallelEnv)
    if not is_pettingzoo or not isinstance(env.unwrapped, MultiAgentEnv):
        raise InputError("record() takes the env() or parallel_env() of one of our games")
    return (_AECRecorder if isinstance(env, AECEnv) else _ParallelRecorder)(env, folder)
