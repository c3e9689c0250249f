"""Checks for values that users write. Each error names the field and what it accepts."""

import difflib
import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from rainbow_envs.support.errors import InputError


class _ShortRepr(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print the largest numbers at all.
        return "a huge number" if x.bit_length() > 128 else repr(x)


def shown(value: object) -> str:
    """A value for an error message, cut short however large it is."""
    if isinstance(value, np.generic):
        value = value.item()
    short = _ShortRepr()
    short.maxstring = 80
    return short.repr(value)


def described(array: Any) -> str:
    return f"{array.dtype} of shape {array.shape}"


def normalized(name: str) -> str:
    """A name without the differences that nobody means: case, outer spaces, `-` against `_`."""
    return name.strip().lower().replace("-", "_").replace(" ", "_")


def suggestion(name: object, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(normalized(name[:80]), known) if isinstance(name, str) else []
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def whole_number(value: Any, field: str, low: int, high: int) -> int:
    if not is_whole(value) or not low <= value <= high:
        raise InputError(
            f"{field} must be a whole number from {low:,} to {high:,}, not {shown(value)}"
        )
    return int(value)


def number(value: Any, field: str, low: float, high: float) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not low <= value <= high:
        raise InputError(f"{field} must be a number from {low:g} to {high:g}, not {shown(value)}")
    return float(value)


def flag(value: object, field: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{field} must be true or false, not {shown(value)}")
    return bool(value)


def choice(value: object, field: str, known: Collection[str]) -> str:
    """The one of `known` that `value` spells."""
    if type(value) is str and value in known:
        return value
    for name in known:
        if isinstance(value, str) and normalized(value) == normalized(name):
            return name
    raise InputError(f"{field}: {shown(value)} is not known; {suggestion(value, known)}")


def items(value: object, field: str, low: int, high: int) -> list[Any]:
    """A list of `low` to `high` entries."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise InputError(f"{field} must be a list, not {shown(value)}")
    if not low <= len(value) <= high:
        wanted = str(low) if low == high else f"{low} to {high}"
        raise InputError(f"{field} must have {wanted} entries, not {len(value)}")
    return list(value)


def one_or_more(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def as_array(value: object) -> np.ndarray:
    """An array whose dtype and shape the caller checks. A ragged list has the dtype `object`."""
    try:
        return np.asarray(value)
    except (ValueError, TypeError):
        return np.empty((), object)


def indices(value: object, field: str, known: Sequence[str], most: int) -> list[int]:
    """A list of names, as their places in `known`."""
    return [
        known.index(choice(name, f"{field}[{index}]", known))
        for index, name in enumerate(items(value, field, 0, most))
    ]


def with_plain_keys(value: object, field: str) -> dict[Any, Any]:
    """A mapping, with its keys `normalized`."""
    if not isinstance(value, Mapping):
        raise InputError(f"{field} must be a table of keys and values, not {shown(value)}")
    entries: dict[Any, Any] = {}
    for key, entry in value.items():
        name = normalized(key) if isinstance(key, str) else key
        if name in entries:
            raise InputError(f"{field} gives {shown(name)} twice; keep one")
        entries[name] = entry
    return entries


def table(
    value: object, field: str, required: Collection[str] = (), optional: Collection[str] = ()
) -> dict[str, Any]:
    """A mapping with all the `required` keys, and no others but the `optional` ones."""
    entries, known = with_plain_keys(value, field), [*required, *optional]
    for name in entries:
        if name not in known:
            raise InputError(f"{field} has no key {shown(name)}; {suggestion(name, known)}")
    for name in required:
        if name not in entries:
            raise InputError(f"{field} needs the key {name!r}")
    return entries


def format_version(value: object, what: str, newest: int) -> int:
    """A stored format's version, if this release can read it."""
    version = whole_number(value, f"the version of {what}", 1, 1_000_000)
    if version > newest:
        raise InputError(
            f"{what} has format version {version}, and this release reads up to {newest}; "
            "upgrade rainbow-envs"
        )
    return version
