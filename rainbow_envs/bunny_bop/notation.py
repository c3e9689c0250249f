"""Moves as text: `flip`, `wait`, `start`, and `stack0` to `stack6`. A move is its own notation."""

from rainbow_envs.support.checks import choice, items
from rainbow_envs.support.errors import IllegalMoveError, InputError
from .state import MAX_STACKS

MOVES = ("flip", "wait", "start", *(f"stack{place}" for place in range(MAX_STACKS)))


def read_moves(moves: object, players: int) -> list[int]:
    """The numbers of one move a seat. They need not be legal."""
    try:
        return [
            MOVES.index(choice(_squeezed(move), f"the move of player {seat}", MOVES))
            for seat, move in enumerate(items(moves, "the moves (one a seat)", players, players))
        ]
    except InputError as error:
        raise IllegalMoveError(str(error)) from None


def _squeezed(move: object) -> object:
    return "".join(move.split()) if isinstance(move, str) else move
