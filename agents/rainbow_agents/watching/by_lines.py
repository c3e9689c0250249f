"""Playing by typed lines: any game in turns, and any game at all when input is piped."""

from rainbow_agents.watching.controls import controls_for
from rainbow_agents.watching.hints import Adviser
from rainbow_agents.watching.live_game import LiveGame
from rainbow_agents.watching.terminal import Terminal
from rainbow_agents.watching.timeline import caption
from rainbow_envs import IllegalMoveError

COMMANDS = "h hint  ? help  q quit"


def play_by_lines(live: LiveGame, seat: int, adviser: Adviser, terminal: Terminal) -> None:
    terminal.say(f"You are player {seat}. At any prompt: {COMMANDS}")
    while not live.game.is_over:
        before, move = live.game, None
        if seat in before.actors:
            terminal.show()
            terminal.show(before.to_text(seat, names=live.names, color=terminal.has_color))
            if (move := _ask_for_move(live, seat, adviser, terminal)) is None:
                return
        live.advance(move)
        terminal.say(caption(before, live.game))


def _ask_for_move(live: LiveGame, seat: int, adviser: Adviser, terminal: Terminal) -> str | None:
    """A legal move, or `None` if the person leaves."""
    controls, hinted = controls_for(live.game, seat), None
    terminal.show(controls.menu())
    while (text := terminal.ask("move> ")) is not None:
        command = text.lower()
        if command in ("q", "quit", "exit"):
            break
        if command in ("?", "help"):
            terminal.show(f"{controls.help}\n{COMMANDS}\n{controls.menu()}")
        elif command in ("h", "hint"):
            hinted, message = adviser.hint(live)
            terminal.say(message)
        elif command in ("y", "yes") and hinted:
            return hinted
        else:
            try:
                if (move := controls.read(text)) is not None:
                    live.checked(move)
                    return move
                terminal.show(controls.menu())
            except IllegalMoveError as error:
                terminal.say(f"Not allowed: {error}")
    return None
