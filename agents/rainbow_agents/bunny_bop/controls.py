"""Choosing a move with one key, or by its name."""

from rainbow_envs import IllegalMoveError
from rainbow_envs.bunny_bop.game import Game
from rainbow_envs.bunny_bop.notation import MOVES
from rainbow_envs.bunny_bop.state import STACK
from rainbow_envs.render.lettering import counted

HELP = """\
Be the first to get rid of your cards. Stacks grow from red to violet:
R O Y G B I V. [W] is a wild, and [?] has not been seen yet.
Everyone moves in every tick. If two reach for one stack, chance decides.
  f or Space   flip your next card onto your pile
  p            play your top card on the first place where it fits
  0 to 6       play it on that stack
  s            start a stack with it, if it is red or wild
  w or Enter   wait"""
PATIENCE_HELP = "\nOnce no card has landed for {}, you must play if you can, or else flip."

_MOVES_BY_KEY = {
    **{"f": "flip", "space": "flip", "s": "start", "w": "wait", "enter": "wait", "": "wait"},
    **{move[-1]: move for move in MOVES[STACK:]},
}


class Controls:
    help = HELP

    def __init__(self, game: Game, seat: int) -> None:
        self._plays = [move for move in game.legal_moves(seat) if move not in ("flip", "wait")]
        self._last_stack = len(game.view(seat).stacks) - 1
        if (patience := game.options.patience) is not None:
            self.help += PATIENCE_HELP.format(counted(patience, "tick"))

    def menu(self) -> str:
        return f"f flip  p play  0-{self._last_stack} stack  s start  w wait"

    def read(self, text: str) -> str | None:
        if text.lower() not in ("p", "play"):
            return _MOVES_BY_KEY.get(text.lower(), text)
        if not self._plays:
            raise IllegalMoveError("you have no card that fits anywhere")
        return self._plays[0]
