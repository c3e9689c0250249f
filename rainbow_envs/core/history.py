"""The last moves of a game, which each game packs into one number a move, in the ring `past`.

Its length is MAX_HISTORY, or 1 in a record that has no room for a history.
"""

from rainbow_envs.core.record import State
from rainbow_envs.jit.compiling import inlined

MAX_HISTORY = 32
NOTHING_YET = 0


@inlined
def log(state: State, entry: int) -> None:
    state.past[state.next_past & len(state.past) - 1] = entry
    state.next_past = int(state.next_past) + 1 & len(state.past) - 1


@inlined
def logged(state: State, age: int) -> int:
    """The entry from `age` moves before the last, or NOTHING_YET."""
    return int(state.past[int(state.next_past) - 1 - age & len(state.past) - 1])


def shown_entries(state: State) -> list[int]:
    """As many as the option `history` shows, newest first."""
    entries = (logged(state, age) for age in range(state.history))
    return [entry for entry in entries if entry != NOTHING_YET]
