"""The actions of a chunk of games, kept in flat memory however long the games run."""

import gzip
import tempfile
import zlib
from collections.abc import Iterator

import numpy as np

from rainbow_envs.core.record import Array

_BYTES_IN_MEMORY = 4 << 20  # once compressed; the rest goes to a temporary file
_ACTION = np.dtype(np.int16)


class ActionLog:
    """Reading it ends the writing."""

    def __init__(self, actors: int) -> None:
        self.checksum = 0  # of every action so far
        self._actors = actors
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._writer = gzip.GzipFile("", "wb", compresslevel=1, fileobj=self._file)
        self._steps = 0
        self._rows_from: dict[int, Array] = {}  # by step, at each change of the rows being played

    def close(self) -> None:
        self._writer.close()
        self._file.close()

    def keep_only(self, rows: Array) -> None:
        """The steps from here on have actions for these rows."""
        self._rows_from[self._steps] = rows

    def append(self, actions: Array) -> None:
        data = actions.astype(_ACTION).tobytes()
        self._writer.write(data)
        self.checksum = zlib.crc32(data, self.checksum)
        self._steps += 1

    def of(self, row: int) -> Iterator[list[int]]:
        """One row's actions, step by step."""
        self._writer.close()
        self._file.seek(0)
        with gzip.GzipFile("", "rb", fileobj=self._file) as reader:
            for step in range(self._steps):
                if step in self._rows_from:
                    rows = self._rows_from[step].tolist()
                    if row not in rows:
                        return
                    place, size = rows.index(row), len(rows) * self._actors * _ACTION.itemsize
                actions = np.frombuffer(reader.read(size), _ACTION).reshape(-1, self._actors)
                yield actions[place].tolist()
