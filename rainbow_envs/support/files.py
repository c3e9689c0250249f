"""Reading files as people save them."""

import io
import json
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_TEXT_BYTES = 128 << 20
_CHUNK = 1 << 20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def as_path(path: PathLike) -> Path:
    """For a path that a user gave."""
    with suppress(TypeError):
        if "\0" not in os.fspath(path):
            return Path(path)
    raise InputError(f"{shown(path)} is not the path of a file or a folder")


def read_bytes(path: PathLike, limit: int) -> bytes:
    try:
        with as_path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # which a pipe does not know
            # One `read(limit)` would allocate the whole limit first.
            chunks = islice(iter(lambda: file.read(_CHUNK), b""), limit // _CHUNK + 1)
            data = b"".join(chunks) if size <= limit else b""
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if max(size, len(data)) > limit:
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
