"""Playing a simultaneous game on single keys, against the clock or tick by tick."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from rainbow_agents.watching.by_lines import commands, hint
from rainbow_agents.watching.controls import controls_for
from rainbow_agents.watching.hints import Adviser
from rainbow_agents.watching.live_game import LiveGame
from rainbow_agents.watching.terminal import ReadKey, Terminal, sentence
from rainbow_envs import IllegalMoveError


def play_by_keys(
    live: LiveGame, seat: int, adviser: Adviser | None, terminal: Terminal, pace: float
) -> None:
    """A tick lasts `pace` seconds, and the last legal key in it counts. 0 waits for one."""
    with terminal.screen() as (draw, read_key):
        race = _Race(live, seat, adviser, pace, terminal.has_color, draw, read_key)
        if race.explain("Press any key to start."):
            while not live.game.is_over and race.choose():
                live.advance()


@dataclass
class _Race:
    live: LiveGame
    seat: int
    adviser: Adviser | None
    pace: float
    has_color: bool
    draw: Callable[[str], None]
    read_key: ReadKey
    message: str = ""  # stays until the next key, because a tick is too short to read it in

    def explain(self, prompt: str) -> bool:
        """Show the help with the clock stopped, and say whether to go on."""
        timing = "Each tick waits for your move."
        if self.pace:
            timing = f"A tick lasts {self.pace:g} s. "
            timing += "Its last key counts; with none, you wait if you may."
        rules = controls_for(self.live.game, self.seat).help
        keys = commands(self.adviser)
        self.draw(f"You are player {self.seat}.\n{rules}\n  {keys}\n{timing}\n\n{prompt}")
        key = self.read_key(None)
        self.live.start_clock()
        return key != "q"

    def choose(self) -> bool:
        """Take the person's keys until the tick ends, and say whether they stay."""
        game = self.live.game
        menu = f"{controls_for(game, self.seat).menu()}  {commands(self.adviser)}"
        table = game.to_text(self.seat, names=self.live.names, color=self.has_color)
        hinted, deadline = None, self._deadline()
        while True:
            self.draw(f"{table}\n{menu}\n{sentence(self.message)}")
            key = self.read_key(None if deadline is None else max(0, deadline - time.monotonic()))
            if key is None:
                self.message = "" if self.live.chosen else self.message
                return True
            if key == "q" or (key == "?" and not self.explain("Press any key to go on.")):
                return False
            if key == "?":
                deadline = self._deadline()
            elif key == "h":
                hinted, self.message = hint(self.live, self.seat, self.adviser)
                if hinted and deadline:  # or the hint would be stale before it is read
                    self.message, deadline = f"{self.message} The clock waits for your move.", None
            elif self._try(hinted if key == "y" and hinted else key) and deadline is None:
                self.message = ""
                return True

    def _try(self, key: str) -> bool:
        try:
            if move := controls_for(self.live.game, self.seat).read(key):
                self.live.choose(self.seat, move)
                self.message = f"Your move: {move}"
        except IllegalMoveError as error:
            move, self.message = None, f"Not allowed: {error}"
        return bool(move)

    def _deadline(self) -> float | None:
        return time.monotonic() + self.pace if self.pace else None
