"""Reading files as people save them, and writing files so that a crash loses nothing."""

import errno
import io
import json
import os
import secrets
import shutil
import time
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeAlias

from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_TEXT_BYTES = 128 << 20
_CHUNK = 1 << 20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def read_bytes(path: PathLike, limit: int) -> bytes:
    try:
        with Path(path).open("rb") as file:
            # One `read(limit)` would allocate the whole limit first.
            data = b"".join(islice(iter(lambda: file.read(_CHUNK), b""), limit // _CHUNK + 1))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (TypeError, ValueError):
        raise InputError(f"{shown(path)} is not the path of a file") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit >> 20} MB")
    return data


def read_text(path: PathLike, limit: int = MAX_TEXT_BYTES) -> str:
    """Read UTF-8, UTF-16 or Windows-1252, with or without a BOM, with any line endings."""
    import chardet  # slow to import, and most programs read no text

    data = read_bytes(path, limit)
    encoding = chardet.detect(data, max_bytes=limit, include_encodings=_ENCODINGS)["encoding"]
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8").read()
    except UnicodeError:
        raise InputError(f"{path} is not a text file; save it as UTF-8") from None


def parse_json(text: str, where: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in pairs:
            if key in entries:
                raise ValueError(f"the key {key[:80]!r} is given twice")
            entries[key] = value
        return entries

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except RecursionError:
        raise InputError(f"{where} is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{where} is not valid JSON: {error}") from None


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Replace a file in one step: a reader finds the old content or the new, never a part.

    As with `open`, a link is followed, a file keeps its mode, and a pipe or device is written to.
    """
    path, data = Path(path), content.encode() if isinstance(content, str) else content
    if path.exists() and not path.is_file():
        path.write_bytes(data)
        return
    path = path.resolve()
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")  # writers may race
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def unused_folder(name: str) -> Path:
    """Under `runs`, with the time, and a number if this second already has one."""
    stamped = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", f"{stamped}-{n}" if n > 1 else stamped) for n in count(1))
    return next(path for path in paths if not path.exists())
