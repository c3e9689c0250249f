"""Rainbow Bunny Bop in whole ticks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from rainbow_envs.core.game import BaseGame, checked_action
from rainbow_envs.core.kernels import Rules
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.render.lettering import seat_names
from rainbow_envs.support.errors import IllegalMoveError
from . import actions, encoding, hidden, rules
from .drawing import draw_text
from .explaining import explain_move
from .notation import MOVES, read_moves
from .options import Options
from .picture import draw_picture
from .position import last_landed, last_moves, read_position, write_position
from .scene import Scene
from .state import NOBODY, RECORD, TITLE, blank_state
from .view import View, pile_and_deck, position_like, view_of


class Game(BaseGame[Options, View]):
    """One game of Rainbow Bunny Bop, played in ticks in which every seat moves."""

    game_id = Options.game_id
    _view_type, _position_like = View, staticmethod(position_like)
    _draw_text, _draw_picture = staticmethod(draw_text), staticmethod(draw_picture)

    @property
    def winner(self) -> int | None:
        """The seat that won; `None` during play, and after a draw or a truncation."""
        winner = int(self._state["winner"])
        return None if winner == NOBODY else winner

    @property
    def verdict(self) -> str:
        """The result in words."""
        if self.winner is not None:
            return f"Player {self.winner} wins."
        if self.is_over and not self.is_truncated:
            return "A draw: nobody holds a card that fits."
        return "Nobody has won."

    def legal_moves(self, player: int) -> list[str]:
        """The names of the moves that one seat may make in this tick."""
        return [MOVES[move] for move in self.observe(player)["action_mask"].nonzero()[0]]

    def play(self, move: Sequence[str]) -> None:
        """Play one tick, with one move a seat, or raise `IllegalMoveError` and change nothing."""
        self.step(*self.actions_for(move))

    def actions_for(self, move: Sequence[str]) -> list[list[int]]:
        numbers = read_moves(move, self.num_players)
        for seat, number in enumerate(numbers):
            if MOVES[number] not in self.legal_moves(seat):
                raise IllegalMoveError(self.why_illegal(seat, number))
        return [numbers]

    def why_illegal(self, player: int, action: int) -> str:
        seat, move = self._checked_seat(player), checked_action(action, len(MOVES))
        return f"player {seat}, {MOVES[move]}: {explain_move(self._state, seat, move)}"

    @property
    def last_move(self) -> list[str] | None:
        return last_moves(self._state)

    @property
    def landed(self) -> list[int]:
        """The seats whose cards reached a stack in the last tick. Others who tried lost a race."""
        return last_landed(self._state)

    def view(self, player: int) -> View:
        return view_of(self._state, self.options, self._checked_seat(player))

    def _scene(self, player: int | None, names: Sequence[str]) -> Scene:
        view = self.view(0 if player is None else player)
        if player is None:
            players = tuple(
                replace(seen, deck=tuple(pile_and_deck(self._state, seat)[1]), unseen=())
                for seat, seen in enumerate(view.players)
            )
            view = replace(view, players=players)
        return Scene(
            view=view,
            seat=player,
            names=seat_names(names, self.num_players),
            last_move=tuple(self.last_move or ()),
            landed=tuple(self.landed),
            verdict=self.verdict if self.is_over else "",
        )

    def to_dict(self) -> dict[str, Any]:
        return write_position(self._state, self.options)

    @classmethod
    def from_dict(cls, position: Any) -> Self:
        return cls._over(*read_position(position, cls.game_id))


SPEC = GameSpec(
    name="bunny_bop",
    version=0,
    title=TITLE,
    score_name="win rate",
    max_score=1,
    cooperative=False,
    simultaneous=True,
    idle_action="wait",
    forgives_illegal=True,
    options_type=Options,
    game_type=Game,
    record=RECORD,
    constants=("player", "num_stacks", "patience", "reshuffle", "reward_cards", "equal_speeds"),
    rules=Rules(
        deal=rules.deal,
        write_legal=actions.write_legal,
        apply_actions=actions.apply_actions,
        last_reward=rules.last_reward,
        true_score=rules.true_score,
        write_observation=encoding.write_observation,
        write_state=encoding.write_state,
        redeal_hidden=hidden.redeal_hidden,
    ),
    encoding=encoding.encoding_for,
    blank_state=blank_state,
    marks_absence="rival_tops",
    after_seats={},
    best_score=lambda options: 1,
)
