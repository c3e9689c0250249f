"""Playing a simultaneous game on single keys, against the clock or tick by tick."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from rainbow_agents.watching.by_lines import COMMANDS
from rainbow_agents.watching.controls import controls_for
from rainbow_agents.watching.hints import Adviser
from rainbow_agents.watching.live_game import LiveGame
from rainbow_agents.watching.terminal import ReadKey, Terminal, sentence
from rainbow_envs import IllegalMoveError


def play_by_keys(
    live: LiveGame, seat: int, adviser: Adviser, terminal: Terminal, pace: float | None
) -> None:
    """A tick lasts `pace` seconds, and the last legal key in it counts. `None` waits for one."""
    with terminal.screen() as (draw, read_key):
        race = _Race(live, seat, adviser, pace, terminal.has_color, draw, read_key)
        if race.explain("Press any key to start."):
            while not live.game.is_over and (move := race.choose()):
                live.advance(move)


@dataclass
class _Race:
    live: LiveGame
    seat: int
    adviser: Adviser
    pace: float | None
    has_color: bool
    draw: Callable[[str], None]
    read_key: ReadKey
    message: str = ""  # stays until the next key, because a tick is too short to read it in

    def explain(self, prompt: str) -> bool:
        """Show the help with the clock stopped, and say whether to go on."""
        timing = "Each tick waits for your move."
        if self.pace is not None:
            timing = f"A tick lasts {self.pace:g} s. "
            timing += "Its last key counts; with none, you wait if you may."
        rules = controls_for(self.live.game, self.seat).help
        self.draw(f"You are player {self.seat}.\n{rules}\n  {COMMANDS}\n{timing}\n\n{prompt}")
        return self.read_key(None) != "q"

    def choose(self) -> str | None:
        """The person's move in this tick, or `None` if they leave."""
        game = self.live.game
        controls = controls_for(game, self.seat)
        table = game.to_text(self.seat, names=self.live.names, color=self.has_color)
        idle = self.live.idle_move(self.seat)
        move, hinted, deadline = idle, None, self._deadline()
        while True:
            self.draw(f"{table}\n{controls.menu()}  {COMMANDS}\n{sentence(self.message)}")
            key = self.read_key(None if deadline is None else max(0, deadline - time.monotonic()))
            if key is None:
                self.message = self.message if move == idle else ""
                return move
            if key == "q" or (key == "?" and not self.explain("Press any key to go on.")):
                return None
            if key == "?":
                deadline = self._deadline()
            elif key == "h":
                # The clock stops, or the hint would be stale before it is read.
                (hinted, self.message), deadline = self.adviser.hint(self.live), None
                self.message += " The clock waits for your move." if self.pace else ""
            elif chosen := self._legal(hinted if key == "y" and hinted else key):
                move, self.message = chosen, f"Your move: {chosen}"
                if deadline is None:
                    self.message = ""
                    return move

    def _legal(self, key: str) -> str | None:
        try:
            if move := controls_for(self.live.game, self.seat).read(key):
                self.live.checked(move)
        except IllegalMoveError as error:
            move, self.message = None, f"Not allowed: {error}"
        return move

    def _deadline(self) -> float | None:
        return None if self.pace is None else time.monotonic() + self.pace
