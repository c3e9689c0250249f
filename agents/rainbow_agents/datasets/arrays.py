"""A dataset as one `.npz` file, written without ever holding a column in memory."""

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress

from rainbow_agents.datasets.episodes import Episodes
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.outputs import output

_COPY_BYTES = 1 << 20


def write_arrays(
    path: Path, parts: Iterable[Episodes], metadata: dict[str, Any], bar: Progress | None = None
) -> None:
    """A path that cannot be written is refused before the first part is asked for."""
    if path.suffix != ".npz":
        raise InputError(f"{path} would hold NumPy arrays: end its name with .npz")
    bar = bar or Progress(disable=True)
    with output(path.parent, path.name, flag="file") as folder:
        # An array's length comes before its data, so the columns wait on disk until it is known.
        headers = _spool(parts, folder)
        task = bar.add_task("Compressing", total=sum((folder / c).stat().st_size for c in headers))
        whole = folder / path.name
        with zipfile.ZipFile(whole, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open("metadata.npy", "w") as member:
                np.save(member, json.dumps(metadata))
            for column, header in headers.items():
                with (
                    (folder / column).open("rb") as spooled,
                    archive.open(f"{column}.npy", "w", force_zip64=True) as member,
                ):
                    np.lib.format.write_array_header_1_0(member, header)
                    while data := spooled.read(_COPY_BYTES):
                        bar.advance(task, member.write(data))


def _spool(parts: Iterable[Episodes], folder: Path) -> dict[str, dict[str, Any]]:
    """Append each column to a file of its name, and give its `.npy` header."""
    headers: dict[str, dict[str, Any]] = {}
    for part in parts:
        for column, array in part.columns.items():
            with (folder / column).open("ab") as spooled:
                spooled.write(array.data)
            rows = len(array) + (headers[column]["shape"][0] if column in headers else 0)
            header = np.lib.format.header_data_from_array_1_0(array)
            headers[column] = header | {"shape": (rows, *array.shape[1:])}
    return headers
