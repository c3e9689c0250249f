"""Settings as people type them: `KEY=VALUE`."""

import json
from collections.abc import Sequence
from typing import Any

from rainbow_envs.support.checks import normalized, shown
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import parse_json


def key_values(pairs: Sequence[str] | None, flag: str) -> dict[str, Any]:
    """A value is a number, true, false, a list like `1,2`, a table like `{a=1,b=2}`, or text."""
    values = {}
    for pair in pairs or []:
        key, has_value, text = pair.partition("=")
        if not has_value:
            raise InputError(f"{flag} takes KEY=VALUE, not {pair!r}")
        if normalized(key) in values:
            raise InputError(f"{flag} gives {normalized(key)} twice; keep one")
        values[normalized(key)] = value_of(text)
    return values


def value_of(text: str) -> Any:
    """A table may also be JSON, whose quotes let a key hold `,` or `=`."""
    text = text.strip()
    if text.startswith("{") and text.endswith("}"):
        is_json = text[1:].lstrip().startswith('"') and '":' in text
        return parse_json(text, shown(text)) if is_json else _table(text)
    if "," in text or text.startswith("["):
        inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        return [_scalar(part.strip()) for part in inner.split(",") if part.strip()]
    return _scalar(text)


def _table(text: str) -> dict[str, Any]:
    entries = {}
    for entry in filter(str.strip, text[1:-1].split(",")):
        key, has_value, value = entry.rpartition("=")
        key = key.strip().strip("\"'")
        if not has_value or key in entries:
            raise InputError(
                f"a table gives each key once, with =, as in {{a=3,b=1}}, not {shown(text)}"
            )
        entries[key] = _scalar(value.strip())
    return entries


def _scalar(text: str) -> Any:
    try:
        return json.loads(text if text.startswith('"') else text.lower())
    except (ValueError, RecursionError):
        return text.strip("'")
