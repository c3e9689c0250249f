"""The powers that a user has replaced, which workers must share and stored files must name."""

import importlib
import multiprocessing
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import cloudpickle

from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import State
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.jit.compiling import forget_compiled, inlined
from rainbow_envs.support.checks import shown, with_plain_keys
from rainbow_envs.support.errors import InputError


@dataclass(frozen=True)
class HouseRule:
    """Stands in for the functions `<power>` and `<power>_is_usable` of a game's `module`."""

    module: str = field(compare=False)
    effect: Callable[[State], None] = field(compare=False)
    usable: Callable[[State], bool] = field(compare=False)
    label: str  # the effect's name, a space, and a digest of what the rule does
    identity: str = field(default_factory=secrets.token_hex)


_in_force: dict[str, HouseRule] = {}
_standard: dict[tuple[str, str], object] = {}


def rules_in_force() -> dict[str, HouseRule]:
    """What to send to a worker, by cloudpickle, for it to `adopt`."""
    return dict(_in_force)


def adopt(rules: Mapping[str, HouseRule]) -> None:
    """Play by exactly these rules from here on. No game may be in progress."""
    if rules == _in_force:
        return
    for (module, name), function in _standard.items():
        setattr(importlib.import_module(module), name, function)
    for power, rule in rules.items():
        names = vars(importlib.import_module(rule.module))
        for name, function in ((power, rule.effect), (f"{power}_is_usable", rule.usable)):
            _standard.setdefault((rule.module, name), names[name])
            names[name] = inlined(function)
    _in_force.clear()
    _in_force.update(rules)
    forget_compiled()
    # A process's `_config` is the one thing that `multiprocessing` hands to all its children.
    vars(multiprocessing.current_process())["_config"][__name__] = _Inheritance()


class _Inheritance:
    """Unpickled as a child process starts, it gives the child this process's rules."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, (cloudpickle.dumps(_in_force),)


def _inherit(pickled_rules: bytes) -> _Inheritance:
    adopt(cloudpickle.loads(pickled_rules))
    return _Inheritance()


def house_rules(spec: GameSpec, options: BaseOptions) -> dict[str, str]:
    """The label of each replaced power that can be used under these options."""
    return {power: _in_force[power].label for power in spec.powers(options) if power in _in_force}


def check_house_rules(stored: object, spec: GameSpec, options: BaseOptions, what: str) -> None:
    """Refuse `what` if it was made under replaced powers, and those are not the ones in force."""
    made_under = with_plain_keys({} if stored is None else stored, f"the house_rules of {what}")
    current = house_rules(spec, options)
    for power in spec.powers(options) if made_under else ():
        then, now = made_under.get(power), current.get(power)
        if str(then).rpartition(" ")[2] != str(now).rpartition(" ")[2]:
            raise InputError(
                f"{what} was made with {_effect(then)} for {power}, and this process has "
                f"{_effect(now)}; call replace_power as you did then, before making a game"
            )


def _effect(label: object) -> str:
    return "the standard effect" if label is None else f"the replaced effect {shown(label)}"
