"""Arrays in safetensors files, which cannot hold code, with a header and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from rainbow_agents.networks.damage_in_v1 import check_unsummed
from rainbow_envs.core.record import Array
from rainbow_envs.support.checks import format_version
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike, parse_json, read_bytes
from rainbow_envs.support.outputs import write_atomically

VERSION = 2  # of weights files and checkpoints
GRAPH_VERSION = 3  # of those that carry an ONNX graph
MAX_BYTES = 512 << 20
_KEY = "rainbow"

Tensors = dict[str, Array]


def read_tensors(path: PathLike, limit: int = MAX_BYTES) -> tuple[Tensors, dict[str, Any]]:
    """A file's arrays, and the header that `write_tensors` gave it."""
    data = read_bytes(path, limit)
    try:
        tensors = safetensors.numpy.load(data)
        index = data[: 8 + int.from_bytes(data[:8], "little")]
        text = json.loads(index[8:])["__metadata__"][_KEY]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or not written by rainbow-envs ({error})") from None
    header = parse_json(text, f"the header of {path}")
    if not isinstance(header, dict):
        raise InputError(f"{path} is damaged: its header is not a table")
    version = format_version(header.pop("version", None), str(path), GRAPH_VERSION)
    stored = header.pop("sha256", None)
    if version == 1 and stored is None:
        check_unsummed(Path(path), data, index, tensors, header)
    elif stored != _checksum(tensors, {"version": version} | header):
        raise InputError(f"{path} is damaged: its checksum does not match; restore a copy")
    return tensors, header


def read_header(path: Path) -> Any:
    """The header alone, which leaves the checksum untried."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return parse_json(file.metadata()[_KEY], f"the header of {path}")
    except (OSError, safetensors.SafetensorError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def write_tensors(
    path: PathLike, tensors: Tensors, header: dict[str, Any], limit: int = MAX_BYTES
) -> None:
    tensors = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    header = json.loads(json.dumps({"version": VERSION} | header))  # as it will be read
    header["sha256"] = _checksum(tensors, header)
    data = safetensors.numpy.save(tensors, {_KEY: json.dumps(header)})
    if len(data) > limit:
        raise InputError(f"{path} would be over the limit of {limit >> 20} MB; use smaller layers")
    write_atomically(path, data)


def _checksum(tensors: Tensors, header: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, array in sorted(tensors.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
