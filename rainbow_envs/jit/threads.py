"""One kernel call shared among ordinary threads.

Numba's own `parallel=True` is not used: its pools either kill a forked child or abort on
concurrent calls. Here every member of a team runs the same kernel, and claims chunks of games on a
shared board, so a late or slow thread only does less. Waking a sleeping thread costs as much as
hundreds of games, so helpers stay awake for a moment after each call, listening for the bell.
"""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from time import perf_counter
from typing import Any

import numpy as np

from rainbow_envs.jit.compiling import JIT_DISABLED, inlined
from rainbow_envs.jit.intrinsics import fetch_add, peek

CALLER = 0  # the member who made the call
CHUNK = 64
MIN_GAMES_PER_THREAD = 128
_SPINS_AWAKE = 300_000  # a few tenths of a millisecond
_TRIAL, _SHORTEST_TERM, _LONGEST_TERM = 0.02, 0.1, 1.6  # seconds spent in calls
_MEMBERS, _GAMES, _DONE, _CHECKED, _FAULTS, _CLAIMS = 0, 1, 8, 9, 10, 16  # places on the board
_TO_WORK, _TO_CHECK = 0, 32  # where each kind of claim is counted, among the bits of one number

_bell = np.zeros(1, np.int64)
_helpers: list[SimpleQueue[Any]] = []
_hiring = threading.Lock()


def available_cores() -> int:
    """Those that this process may run on, within its container's quota."""
    import loky  # slow to import

    return int(loky.cpu_count())


class Team:
    """The threads of one batch. On a busy machine it finds that one is quicker, and uses one.

    A member that the system suspends in the middle of a chunk holds up the whole call. So the
    quicker of the two ways runs for a term, and then the other gets a short trial.
    """

    def __init__(self, games: int) -> None:
        self._games, self._most_members = games, games // MIN_GAMES_PER_THREAD
        self._is_alone = self._is_trial = False
        self._term, self._time_to_beat = _SHORTEST_TERM, 0.0
        self._seconds, self._calls = 0.0, 0

    def run(self, kernel: Callable[..., Any], threads: int, *args: Any) -> Any:
        """Call `kernel(member, board, bell, *args)` on up to `threads` threads, for our result."""
        members = 1 if JIT_DISABLED else min(threads, self._most_members)
        if members <= 1:
            return _run(kernel, self._games, 1, args)
        started = perf_counter()
        result = _run(kernel, self._games, 1 if self._is_alone else members, args)
        self._note(perf_counter() - started)
        return result

    def _note(self, seconds: float) -> None:
        self._seconds, self._calls = self._seconds + seconds, self._calls + 1
        if self._seconds < (_TRIAL if self._is_trial else self._term):
            return
        pace, self._seconds, self._calls = self._seconds / self._calls, 0.0, 0
        if self._is_trial and pace < self._time_to_beat:
            self._term = _SHORTEST_TERM
        else:
            if self._is_trial:
                self._term = min(2 * self._term, _LONGEST_TERM)
            self._is_alone, self._time_to_beat = not self._is_alone, pace
        self._is_trial = not self._is_trial


def _run(kernel: Callable[..., Any], games: int, members: int, args: tuple[Any, ...]) -> Any:
    board = np.zeros(_CLAIMS - (-games // CHUNK), np.int64)
    board[_MEMBERS], board[_GAMES] = members, games
    if len(_helpers) < members - 1:
        _hire(members - 1)
    for member in range(1, members):
        if _helpers[member - 1].empty():  # a helper that lags must not pile up old arrays
            _helpers[member - 1].put((kernel, (member, board, _bell, *args)))
    return kernel(CALLER, board, _bell, *args)


def _hire(count: int) -> None:
    with _hiring:
        while len(_helpers) < count:
            _helpers.append(SimpleQueue())
            threading.Thread(target=_help, args=(_helpers[-1],), daemon=True).start()


def _help(jobs: SimpleQueue[Any]) -> None:
    while True:
        kernel, args = jobs.get()
        kernel(*args)
        del args


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.clear)


@inlined
def clock_in(member: int, board: np.ndarray, bell: np.ndarray) -> int:
    """The caller rings here, once it has let go of the GIL that a helper needs to start."""
    return fetch_add(bell, 0, int(member == CALLER and board[_MEMBERS] > 1))


@inlined
def num_chunks(board: np.ndarray) -> int:
    return len(board) - _CLAIMS


@inlined
def _claim(member: int, board: np.ndarray, index: int, kind: int) -> tuple[int, int]:
    """The range of a member's `index`th chunk: empty if another member has it.

    Members work in pairs, toward each other, from the same places on every call. So games stay
    in one core's cache, also when one core is the faster.
    """
    chunks, is_backward = num_chunks(board), member & 1
    edge = (member + is_backward) * chunks // int(board[_MEMBERS])
    chunk = (edge + (chunks - 1 - index if is_backward else index)) % chunks
    place, claims = _CLAIMS + chunk, 0xFFFF << kind
    if peek(board, place) & claims or fetch_add(board, place, 1 << kind) & claims:
        return 0, 0
    return chunk * CHUNK, min((chunk + 1) * CHUNK, int(board[_GAMES]))


@inlined
def claim(member: int, board: np.ndarray, index: int) -> tuple[int, int]:
    return _claim(member, board, index, _TO_WORK)


@inlined
def claim_check(member: int, board: np.ndarray, index: int) -> tuple[int, int]:
    """For a pass over all the games that must end before any work begins."""
    return _claim(member, board, index, _TO_CHECK)


@inlined
def all_pass(board: np.ndarray, checked: int, faults: int) -> bool:
    """Report a member's checks, and wait for the others'."""
    fetch_add(board, _FAULTS, faults)
    fetch_add(board, _CHECKED, checked)
    while peek(board, _CHECKED) < board[_GAMES]:
        pass
    return peek(board, _FAULTS) == 0


@inlined
def report(board: np.ndarray, games: int) -> None:
    if games:
        fetch_add(board, _DONE, games)


@inlined
def clock_out(member: int, board: np.ndarray, bell: np.ndarray, ticket: int) -> None:
    if member == CALLER:
        while peek(board, _DONE) < board[_GAMES]:
            pass
    else:
        for _ in range(_SPINS_AWAKE):
            if peek(bell, 0) != ticket:
                return
