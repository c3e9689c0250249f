"""One page at one seat: reading what it asks for, and queueing the answers."""

import asyncio
import json
from collections.abc import Callable
from typing import Any, TypeVar

from rainbow_agents.watching.controls import web_controls_for
from rainbow_agents.watching.hints import Adviser
from rainbow_agents.watching.terminal import MAX_PACE
from rainbow_agents.web import limits, messages
from rainbow_agents.web.table import Table, tell_the_host
from rainbow_envs import IllegalMoveError, InputError, RainbowError
from rainbow_envs.render.theme import Look
from rainbow_envs.support import checks
from rainbow_envs.support.files import parse_json

Answer = TypeVar("Answer")

#: What a page may ask for, with the keys that each request has beside `do`.
_REQUESTS = {
    "ready": (),
    "pause": (),
    "move": ("step", "move"),
    "why": ("step", "spots"),
    "hint": ("step",),
    "pace": ("seconds",),
    "look": ("narrow",),
    "next": ("step",),
    "review": ("step",),
}


class Connection:
    def __init__(self, table: Table, number: int, narrow: bool) -> None:
        self.outbox: asyncio.Queue[str] = asyncio.Queue(limits.MAX_UNREAD)
        self.dismissed = asyncio.Event()  # for falling behind, or for a newer page
        self._table, self._number, self._seat = table, number, table.seats[number]
        self._look = Look(narrow, plain=True)
        self._seat.show = self._show
        self._send(messages.welcome(table, number))
        table.publish()

    def close(self) -> None:
        if self._seat.show == self._show:  # and not a newer page's
            self._seat.show = None
            self._table.set_ready(
                self._number, self._seat.is_ready and not self._table.is_real_time
            )

    def _send(self, message: messages.Message) -> None:
        try:
            self.outbox.put_nowait(json.dumps(message, separators=(",", ":")))
        except asyncio.QueueFull:
            self.dismissed.set()

    def _show(self) -> None:
        self._send(messages.state(self._table, self._number, self._look))

    async def receive(self, text: object) -> None:
        """A request that is refused changes nothing."""
        try:
            if not self._seat.rate.allows_one():
                raise InputError(
                    f"too fast: the limit is {limits.MESSAGES_A_SECOND} clicks a second"
                )
            if not isinstance(text, str):
                raise InputError("a message must be text")
            request = checks.with_plain_keys(parse_json(text, "the message"), "the message")
            kind = checks.choice(request.get("do"), "do", _REQUESTS)
            checks.table(request, "the message", ("do", *_REQUESTS[kind]))
            if request.get("step", self._table.step) != self._table.step:
                raise InputError("too late: the game has moved on")
            await self._answer(kind, request)
        except (InputError, IllegalMoveError) as error:
            self._send(messages.refusal(error))

    async def _answer(self, kind: str, request: dict[str, Any]) -> None:
        table = self._table
        match kind:
            case "ready" | "pause":
                table.set_ready(self._number, kind == "ready")
            case "move":
                self._move(request["move"])
            case "why":
                self._explain(request["spots"])
            case "hint":
                await self._hint()
            case "pace":
                if not table.may_set_pace:
                    raise InputError("the pace is fixed in this study")
                table.pace = checks.number(request["seconds"], "seconds", 0, MAX_PACE)
                table.publish()
            case "look":
                self._look = Look(checks.flag(request["narrow"], "narrow"), plain=True)
                self._show()
            case "next":
                self._require_the_end()
                self._seat.wants_next = self._seat.is_ready = True
                table.publish()
            case "review":
                await self._review()

    def _move(self, move: object) -> None:
        self._require_the_turn()
        if not isinstance(move, str):
            raise InputError("a move must be text")
        self._check(move)
        self._table.live.choose(self._number, move)
        if self._table.game.spec.simultaneous:
            self._table.publish()
        else:
            self._table.wake()

    def _explain(self, clicked: object) -> None:
        """Say why clicks on these spots made no move."""
        self._require_the_turn()
        controls = web_controls_for(self._table.game, self._number)
        known = controls.spots()
        spots = [checks.choice(s, "a spot", known) for s in checks.items(clicked, "spots", 1, 2)]
        if move := controls.attempt(spots):
            self._check(move)

    def _check(self, move: str) -> None:
        try:
            self._table.live.actions_for(self._number, move)
        except IllegalMoveError as error:
            reason = str(error).partition(": ")[2]  # it begins with the move, in notation
            controls = web_controls_for(self._table.game, self._number)
            raise IllegalMoveError(controls.in_words(reason)) from None

    async def _hint(self) -> None:
        table, adviser, step = self._table, self._adviser(), self._table.step
        self._require_the_turn()
        live, game = table.live, table.game.clone()
        live.chosen.pop(self._number, None)
        live.hinted.add(self._number)  # which stops the clock until the person moves
        table.publish()
        try:
            hint = await self._ask(lambda: adviser.advise(game, self._number))
            if table.step == step:
                self._seat.hint = hint
        except InputError:
            live.hinted.discard(self._number)
            raise
        finally:
            table.publish()

    async def _review(self) -> None:
        table, adviser = self._table, self._adviser()
        self._require_the_end()
        own = [decision for decision in table.live.decisions if decision.seat == self._number]
        self._send(await self._ask(lambda: messages.review(table, adviser, own, self._look)))

    async def _ask(self, question: Callable[[], Answer]) -> Answer:
        async with self._table.advising:
            try:
                return await asyncio.to_thread(question)
            except RainbowError as error:
                tell_the_host(f"no advice: {error}")
                raise InputError("the adviser has no answer") from None

    def _adviser(self) -> Adviser:
        if self._table.series.adviser is None:
            raise InputError("hints are off in this game")
        return self._table.series.adviser

    def _require_the_turn(self) -> None:
        table = self._table
        if not table.is_running:
            raise InputError("the game is over" if table.is_over else "the game is paused")
        if self._number not in table.game.actors:
            raise InputError("it is not your turn yet")
        has_moved = self._number in table.live.chosen and not table.game.spec.simultaneous
        if table.is_advancing or has_moved:
            raise InputError("too late: the game has moved on")

    def _require_the_end(self) -> None:
        if not self._table.is_over:
            raise InputError("the game is not over yet")
