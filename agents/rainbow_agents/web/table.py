"""One table: its clock, its people's seats, and what they may do there.

All of it runs on the event loop. Whatever may be slow, a policy above all, runs in a thread.
"""

import asyncio
import math
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rainbow_agents.watching.autosave import Autosave
from rainbow_agents.watching.controls import web_controls_for
from rainbow_agents.web import limits
from rainbow_agents.web.series import Series
from rainbow_envs import PolicyError, RainbowError
from rainbow_envs.core.game import BaseGame
from rainbow_envs.render.clicks import Flight
from rainbow_envs.render.lettering import printable

LOG_LINES = 30


def tell_the_host(error: object) -> None:
    """An error's cause goes only to the terminal: it may hold a policy's name, a path or a card."""
    print(printable(f"error: {error}"), file=sys.stderr, flush=True)


@dataclass
class Seat:
    """What a person keeps through a reload."""

    rate: limits.RateLimit = field(
        default_factory=lambda: limits.RateLimit(limits.MESSAGES_A_SECOND, limits.MESSAGES_AT_ONCE)
    )
    show: Callable[[], None] | None = None  # sends the table to their page, while it is connected
    is_ready: bool = False
    wants_next: bool = False
    hint: str | None = None
    log: deque[str] = field(default_factory=lambda: deque(maxlen=LOG_LINES))
    flights: list[Flight] = field(default_factory=list)  # of the last move


class _AbandonedError(Exception):
    pass


class Table:
    #: The position that people are shown. `saved.live` may be a move ahead, in another thread.
    game: BaseGame[Any, Any]
    moves: int

    def __init__(self, series: Series, saved: Autosave) -> None:
        self.series, self.pace = series, series.pace
        self.seats = {seat: Seat() for seat in series.people}
        self.advising = asyncio.Lock()  # the adviser answers one question at a time
        self.is_advancing = False
        self._changed = asyncio.Event()
        self._begin(saved)

    def _begin(self, saved: Autosave) -> None:
        self.saved, self.live, self.number = saved, saved.live, self.series.number
        self.failure = "This game was cut short." if "failed" in saved.live.replay.notes else ""
        for seat in self.seats.values():
            seat.wants_next, seat.flights = False, []
            seat.log.clear()
        self._show_position()

    def _show_position(self) -> None:
        self.game, self.moves = self.live.game, len(self.live.replay.moves)
        for seat in self.seats.values():
            seat.hint = None
        self._start_clock()
        self.publish()

    def _start_clock(self) -> None:
        self._shown_at = time.monotonic()
        self.live.start_clock()

    def wake(self) -> None:
        """Have the loop look again at what it waits for."""
        self._changed.set()

    def publish(self) -> None:
        self.wake()
        for seat in self.seats.values():
            if seat.show:
                seat.show()

    # How things stand

    @property
    def step(self) -> str:
        """Names the position, so that a move for an earlier one can be told from one for this."""
        return f"{self.number}.{self.moves}"

    @property
    def is_over(self) -> bool:
        return self.game.is_over or bool(self.failure)

    @property
    def has_next(self) -> bool:
        return self.number != self.series.total

    @property
    def is_running(self) -> bool:
        return not self.is_over and all(seat.is_ready for seat in self.seats.values())

    @property
    def is_real_time(self) -> bool:
        return self.game.spec.simultaneous and self.pace > 0

    @property
    def may_set_pace(self) -> bool:
        """The length of a tick is part of a study's conditions."""
        return not (self.series.code and self.game.spec.simultaneous)

    @property
    def awaited(self) -> list[int]:
        """The people whose moves the game waits for, with no clock."""
        if self.is_advancing:
            return []
        undecided = (seat for seat in self.live.people_to_move if seat not in self.live.chosen)
        return [seat for seat in undecided if not self.is_real_time or seat in self.live.hinted]

    def set_ready(self, seat: int, is_ready: bool) -> None:
        was_running, self.seats[seat].is_ready = self.is_running, is_ready
        if self.is_running and not was_running:
            self._start_clock()
        self.publish()

    # The loop

    async def run(self) -> None:
        """Returns only once a participant has left."""
        with suppress(_AbandonedError):
            while True:
                if not self.is_over:
                    await self._play()
                while not (self.has_next and all(s.wants_next for s in self.seats.values())):
                    await self._next_change()
                try:
                    self._begin(await asyncio.to_thread(self.series.deal))
                except RainbowError as error:
                    self._fail(error)
        with suppress(RainbowError):
            self.saved.bring_up_to_date()

    async def _play(self) -> None:
        try:
            while not self.game.is_over:
                while (seconds := self._seconds_to_wait()) > 0:
                    await self._next_change(seconds)
                await self._advance()
        except RainbowError as error:
            if isinstance(error, PolicyError):
                self.live.replay.notes["failed"] = str(error)
                with suppress(RainbowError):
                    await asyncio.to_thread(self.saved.save)
            self._fail(error)
        if self.saved.is_written:
            self.series.on_ended(self.saved)

    def _seconds_to_wait(self) -> float:
        if not self.is_running or self.awaited:
            return math.inf
        if self.live.people_to_move and not self.is_real_time:
            return 0
        return self._shown_at + self.pace - time.monotonic()

    async def _next_change(self, seconds: float = math.inf) -> None:
        self._changed.clear()
        is_deserted = self.series.code and not any(seat.show for seat in self.seats.values())
        is_last_wait = is_deserted and seconds == math.inf
        if is_last_wait:
            seconds = 0 if self.is_over and not self.has_next else limits.IDLE_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout(None if seconds == math.inf else seconds):
                await self._changed.wait()
        if is_last_wait and not self._changed.is_set():
            raise _AbandonedError

    async def _advance(self) -> None:
        had_person, self.is_advancing = bool(self.live.people_to_move), True
        try:
            await asyncio.to_thread(self._advance_and_save_the_end)
        finally:
            self.is_advancing = False
        for number, seat in self.seats.items():
            news, seat.flights = web_controls_for(self.game, number).report(self.live.game)
            seat.log += [" ".join(news)] if news else []
        self._show_position()
        if had_person and not self.game.is_over:  # the policies' moves can be made again
            await asyncio.to_thread(self.saved.save_in_passing)

    def _advance_and_save_the_end(self) -> None:
        self.live.advance()
        if self.live.game.is_over:  # before anybody is told so
            self.saved.save()

    def _fail(self, error: RainbowError) -> None:
        where = f"the game of {self.series.code}" if self.series.code else "the game"
        tell_the_host(f"{where} has ended: {error}")
        self.failure = "The game could not be saved, so it ends here."
        if isinstance(error, PolicyError):
            self.failure = "A computer player failed, so this game ends here."
        for seat in self.seats.values():
            seat.wants_next = False
        self.publish()
