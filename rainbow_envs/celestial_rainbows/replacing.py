"""Giving a Magic Power another effect."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from rainbow_envs.core.house_rules import HouseRule, adopt, rules_in_force
from rainbow_envs.core.record import PLAYING, Array, State
from rainbow_envs.core.rng import mix, seed_game
from rainbow_envs.jit.cache import started
from rainbow_envs.support.checks import choice, shown
from rainbow_envs.support.errors import InputError
from . import powers
from .legality import MAX_MOVES, list_moves
from .moves import BUILD, parts_of
from .options import Options
from .rules import deal, play_move
from .state import POWERS, RECORD, TITLE, blank_state


def replace_power(
    name: str, effect: Callable[[State], None], usable: Callable[[State], bool] | None = None
) -> None:
    """Give a Magic Power another effect, in this process and its workers.

    Call it before the first game. Both functions are compiled with the rules, and are not checked.

    Args:
        name: The power's name, such as `"prism"`.
        effect: A function that changes the game's record, whose fields are listed in `state.py`.
        usable: A function of that record that says whether the power can be used now. With `None`,
            it always can.
    """
    name, usable = choice(name, "power", POWERS), powers.always if usable is None else usable
    for function in (effect, usable):
        if not inspect.isfunction(inspect.unwrap(function)):
            raise InputError(f"effect and usable are functions of a state, not {shown(function)}")
    if TITLE in started:
        raise InputError("the rules are already compiled: call replace_power before making a game")
    digest = hashlib.sha256("\n".join(_outcomes(effect, usable)).encode()).hexdigest()[:8]
    rule = HouseRule(powers.__name__, effect, usable, f"{effect.__name__} {digest}")
    adopt(rules_in_force() | {name: rule})


def _outcomes(effect: Callable[[State], None], usable: Callable[[State], bool]) -> Iterator[str]:
    """What a rule does. Unlike its text, that follows its constants and ignores its comments."""
    for before in _sample_tables():
        after = before.copy()
        try:
            with np.errstate(all="ignore"):
                if not usable(after[0]):
                    yield "unusable"
                    continue
                effect(after[0])
        except AttributeError as error:
            raise InputError(f"{effect.__name__}: {error}; see the fields in state.py") from None
        except Exception:  # as plain Python it may overflow, where compiled it wraps around
            yield f"{effect.__name__} raised"
        else:
            changed = sorted(key for key in RECORD.names or () if (after[key] != before[key]).any())
            yield str([(key, after[key].tolist()) for key in changed])


@cache
def _sample_tables() -> list[Array]:
    """Each table of two games, played as plain Python. Stored labels depend on these."""
    tables, moves = [], np.empty(MAX_MOVES, np.int64)
    for players in (2, 4):
        states = blank_state(Options(num_players=players, magic_powers="inert"))
        seed_game(states[0], players)
        deal(states[0])
        while states[0].status == PLAYING:
            tables.append(states.copy())
            legal = sorted(moves[: list_moves(states[0], moves)].tolist())
            pick = 0 if parts_of(legal[0])[0] == BUILD else mix(len(tables)) % len(legal)
            play_move(states[0], legal[pick])
    return tables
