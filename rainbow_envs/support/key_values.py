"""Settings as people type them: `KEY=VALUE`."""

import json
from typing import Any

from rainbow_envs.support.checks import normalized
from rainbow_envs.support.errors import InputError


def key_values(pairs: list[str] | None, flag: str) -> dict[str, Any]:
    """`KEY=VALUE` pairs. A value is a number, true, false, a list like `1,2`, or else text."""
    values = {}
    for pair in pairs or []:
        key, has_value, text = pair.partition("=")
        if not has_value:
            raise InputError(f"{flag} takes KEY=VALUE, not {pair!r}")
        if normalized(key) in values:
            raise InputError(f"{flag} gives {normalized(key)} twice; keep one")
        values[normalized(key)] = _value_of(text.strip())
    return values


def _value_of(text: str) -> Any:
    if "," in text or text.startswith("["):
        return [_scalar(part.strip()) for part in text.strip("[]").split(",") if part.strip()]
    return _scalar(text)


def _scalar(text: str) -> Any:
    try:
        return json.loads(text if text.startswith('"') else text.lower())
    except (ValueError, RecursionError):
        return text.strip("'")
