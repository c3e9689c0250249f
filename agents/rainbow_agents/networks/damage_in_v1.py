"""Noticing damage in files of format version 1, which carry no checksum."""

import hashlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from rainbow_envs.core.record import Array
from rainbow_envs.support.errors import InputError

SHIPPED = Path(__file__).parents[1] / "weights"
_SECTOR = 128  # floats in the smallest block that a disk loses


def check_unsummed(
    path: Path, data: bytes, index: bytes, tensors: dict[str, Array], header: dict[str, Any]
) -> None:
    """`index` is the start of `data`, up to the arrays."""
    if (original := _shipped_original(path, len(data), index)) is not None:
        if not hashlib.sha256(data).hexdigest().startswith(_SHIPPED_SHA256[original]):
            raise InputError(
                f"{path} is damaged: it differs from the shipped {original}; "
                "copy it again, or reinstall rainbow-envs"
            )
        return
    notes = header.get("notes")
    # Our trainers never prune, but a user's exported model may be pruned.
    is_ours = header.get("kind") == "checkpoint" or (
        isinstance(notes, dict) and "commands" in notes
    )
    for name, weight in tensors.items():
        if not name.endswith(".weight") or weight.ndim != 2:
            continue
        # An oracle starts from a champion, with zeros for the inputs that it adds.
        has_hole = (header.get("kind"), name) != ("value", "0.weight") and _has_hole(weight)
        if not weight.any() or (has_hole and is_ours):
            raise InputError(f"{path} is damaged: {name} is filled with zeros; restore a copy")
        if has_hole:
            message = f"{path} has a long run of zeros in {name}: unless pruned, it is damaged"
            warnings.warn(message, stacklevel=2)


def _shipped_original(path: Path, size: int, index: bytes) -> str | None:
    """The name of the shipped file that this one is, or is a copy of."""
    if path.parent == SHIPPED and path.name in _SHIPPED_SHA256:
        return path.name
    for original in SHIPPED.iterdir():
        if original.name in _SHIPPED_SHA256 and original.stat().st_size == size:
            with original.open("rb") as file:
                if file.read(len(index)) == index:
                    return original.name
    return None


def _has_hole(weight: Array) -> bool:
    edges = np.flatnonzero(np.diff(weight.ravel() == 0, prepend=False, append=False))
    return bool((edges[1::2] - edges[::2] >= _SECTOR).any())


_SHIPPED_SHA256 = {  # the first 128 bits
    "bunny_bop_v0-champion.safetensors": "8d13a1b32f4140eb110fd5a666d9a242",
    "bunny_bop_v0-ppo-2p.safetensors": "3e09019b7325d36c53d862ce3eed387f",
    "bunny_bop_v0-ppo-4p.safetensors": "a93c3c3355793a827e72c2f9174a9f76",
    "celestial_rainbows_v0-champion.safetensors": "4f76160d60ac4f638012be924fba9469",
    "celestial_rainbows_v0-oracle.safetensors": "53115137acd7a5eb90f2c3ff249b5ff9",
    "celestial_rainbows_v0-ppo-2p.safetensors": "80ab12493a6751ac6b22aa56ae7d95f7",
    "celestial_rainbows_v0-ppo-4p.safetensors": "f41629572d587d8f5c9d79e1090eb6e0",
}
