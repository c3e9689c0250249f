"""Playing by typed lines: any game in turns, and any game at all when input is piped."""

import time

from rainbow_agents.watching.controls import controls_for
from rainbow_agents.watching.hints import Adviser
from rainbow_agents.watching.live_game import LiveGame
from rainbow_agents.watching.terminal import Terminal
from rainbow_agents.watching.timeline import caption
from rainbow_envs import IllegalMoveError, RainbowError


def commands(adviser: Adviser | None) -> str:
    return f"{'h hint  ' if adviser else ''}? help  q quit"


def hint(live: LiveGame, seat: int, adviser: Adviser | None) -> tuple[str | None, str]:
    """A move, if there is one to be had, and what to tell the person."""
    if adviser is None:
        return None, "Hints are off in this game."
    try:
        move = adviser.advise(live.game, seat)
    except RainbowError as error:  # a missing hint must not end the game
        return None, f"No hint: {error}"
    live.hinted.add(seat)
    return move, f"Hint from {adviser.name}: {move}  (y plays it)"


def play_by_lines(
    live: LiveGame, seat: int, adviser: Adviser | None, terminal: Terminal, pace: float
) -> None:
    """There is a pause of `pace` seconds before each move that a policy takes part in."""
    terminal.say(f"You are player {seat}. At any prompt: {commands(adviser)}")
    while not (before := live.game).is_over:
        if seat in before.actors:
            terminal.show()
            terminal.show(before.to_text(seat, names=live.names, color=terminal.has_color))
            if not _ask_for_move(live, seat, adviser, terminal):
                return
        if before.actors != (seat,):
            time.sleep(pace)
        live.advance()
        terminal.say(caption(before, live.game))


def _ask_for_move(live: LiveGame, seat: int, adviser: Adviser | None, terminal: Terminal) -> bool:
    """Whether the person chose a move, and did not leave."""
    controls, hinted = controls_for(live.game, seat), None
    terminal.show(controls.menu())
    while (text := terminal.ask("move> ")) is not None:
        command = text.lower()
        if command in ("q", "quit", "exit"):
            break
        if command in ("?", "help"):
            terminal.show(f"{controls.help}\n{commands(adviser)}\n{controls.menu()}")
        elif command in ("h", "hint"):
            hinted, message = hint(live, seat, adviser)
            terminal.say(message)
        else:
            try:
                if move := hinted if hinted and command in ("y", "yes") else controls.read(text):
                    live.choose(seat, move)
                    return True
                terminal.show(controls.menu())
            except IllegalMoveError as error:
                terminal.say(f"Not allowed: {error}")
    return False
