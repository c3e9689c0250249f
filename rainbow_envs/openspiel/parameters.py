"""Options as OpenSpiel's parameters, each of which has one type: a number, a flag or a text."""

from typing import Any

from rainbow_envs.core.options import BaseOptions, all_options
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError

_MINUS_ONE_MEANS = {"pad_to": None, "patience": None, "first_player": "random"}
_EQUAL_SPEEDS = "equal"


def parameters_of(options: BaseOptions) -> dict[str, Any]:
    values = all_options(options)
    values["players"] = values.pop("num_players")
    for name, word in _MINUS_ONE_MEANS.items():
        if name in values and values[name] == word:
            values[name] = -1
    if "speeds" in values:
        values["speeds"] = ":".join(map(str, values["speeds"] or [_EQUAL_SPEEDS]))
    return values


def options_from(parameters: dict[str, Any], spec: GameSpec) -> BaseOptions:
    values = dict(parameters)
    values["num_players"] = values.pop("players")
    for name, word in _MINUS_ONE_MEANS.items():
        if values.get(name) == -1:
            values[name] = word
    if "speeds" in values:
        values["speeds"] = _speeds(values["speeds"])
    return spec.options_type.from_dict(values)


def _speeds(text: str) -> list[float] | None:
    try:
        return None if text == _EQUAL_SPEEDS else [float(speed) for speed in text.split(":")]
    except ValueError:
        raise InputError(f"speeds is one number a seat, as in 2:1:1, not {shown(text)}") from None
