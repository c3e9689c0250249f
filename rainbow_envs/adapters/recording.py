"""Recording the games of a PettingZoo environment as replays."""

import contextlib
from pathlib import Path
from typing import Any

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.wrappers import BaseParallelWrapper, BaseWrapper

from rainbow_envs.adapters.multi_agent import MultiAgentEnv
from rainbow_envs.core.game import engine_of
from rainbow_envs.core.replay import Replay
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike


class _Recorder:
    env: Any

    def __init__(self, env: Any, folder: PathLike | None) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self.folder = None if folder is None else Path(folder)
        self.replay: Replay | None = None  # of the game in progress, or the one that just ended
        self._is_saved = True
        self._file_number = 0

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._save()
        result = self.env.reset(seed=seed, options=options)
        self.replay = Replay(self.env.unwrapped.game.clone())
        return result

    def step(self, action: Any) -> Any:
        game = self.env.unwrapped.game
        before = engine_of(game).states.tobytes()
        result = self.env.step(action)
        if self.replay and engine_of(game).states.tobytes() != before and not game.is_mid_move:
            self.replay.moves.append(game.last_move)
            self._is_saved = False
        if game.is_over or not self.env.agents:
            self._save()
        return result

    def close(self) -> None:
        self._save()
        self.env.close()

    def _save(self) -> None:
        if self.folder is None or self.replay is None or self._is_saved:
            return
        self.replay.save(self._claim_file(self.folder))
        self._is_saved = True

    def _claim_file(self, folder: Path) -> Path:
        """Creating the file claims its number, so that several processes can share a folder."""
        folder.mkdir(parents=True, exist_ok=True)
        while True:
            path = folder / f"game-{self._file_number:06}.jsonl"
            self._file_number += 1
            with contextlib.suppress(FileExistsError):
                path.touch(exist_ok=False)
                return path


class _AECRecorder(_Recorder, BaseWrapper):  # type: ignore[misc]
    pass


class _ParallelRecorder(_Recorder, BaseParallelWrapper):  # type: ignore[misc]
    pass


def record(env: AECEnv | ParallelEnv, folder: PathLike | None = None) -> Any:
    """Wrap `env` so that `.replay` holds its latest game, and save each game into `folder`."""
    if not isinstance(getattr(env, "unwrapped", None), MultiAgentEnv):
        raise InputError("record() takes the env() or parallel_env() of one of our games")
    return (_AECRecorder if isinstance(env, AECEnv) else _ParallelRecorder)(env, folder)
