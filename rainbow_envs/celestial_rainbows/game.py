"""Celestial Rainbows in whole moves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from rainbow_envs.core.cards import RAINBOW, names_of
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.kernels import Rules
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.jit.compiling import kernel
from rainbow_envs.render.lettering import seat_names
from rainbow_envs.support.errors import IllegalMoveError
from . import actions, encoding, hidden, rules
from .drawing import draw_text
from .explaining import explain_action, explain_move
from .legality import MAX_MOVES, list_moves
from .moves import NO_MOVE
from .notation import Move, move_named, read_move
from .options import Options
from .picture import draw_picture
from .position import read_position, write_position
from .scene import Scene
from .state import DOWN, NUM_POWERS, POWERS, RECORD, TITLE, blank_state
from .view import View, position_like, view_of

VERDICTS = (
    "No rainbow at all: a game to forget.",
    "One rainbow: a poor showing.",
    "Two rainbows: an improvement, but short of the mark.",
    "Three rainbows: respectable.",
    "Four rainbows: a fine game.",
    "Five rainbows: excellent.",
    "Six rainbows: the work of masters.",
    "Seven rainbows: perfection.",
)


@kernel(TITLE, keeps_gil=True)
def _list_moves(states: Array, moves: Array) -> int:
    return list_moves(states[0], moves)


class Game(BaseGame[Options, View]):
    """One game of Celestial Rainbows, played in whole moves or in single actions."""

    game_id = Options.game_id
    _view_type, _position_like = View, staticmethod(position_like)
    _draw_text, _draw_picture = staticmethod(draw_text), staticmethod(draw_picture)

    @property
    def player(self) -> int:
        """The seat whose turn it is."""
        return int(self._state["player"])

    @property
    def score(self) -> int:
        """The number of completed rainbows."""
        return int(self._state["built"]) // RAINBOW

    @property
    def verdict(self) -> str:
        """How the rulebook rates this score, in our words."""
        if self.score == self.options.cards_per_color < len(VERDICTS) - 1:
            return f"{self.score} rainbows: all that this deck holds."
        return VERDICTS[self.score]

    def legal_moves(self) -> list[Move]:
        """Each legal move once. Halfway through a move, only those that complete it."""
        return [move_named(move) for move in self._legal_moves()]

    def _legal_moves(self) -> list[int]:
        moves = np.empty(MAX_MOVES, np.int64)
        return sorted(moves[: _list_moves(self._states, moves)].tolist())

    def play(self, move: Move | str) -> None:
        """Play a move or its notation, or raise `IllegalMoveError` and change nothing."""
        for step in self.actions_for(move):
            self.step(step)

    def actions_for(self, move: Move | str) -> list[list[int]]:
        number = read_move(move, self.player)
        if number not in self._legal_moves():
            raise IllegalMoveError(f"{move_named(number)}: {explain_move(self._state, number)}")
        first, second = actions.actions_for(self._state, number)
        return [[int(action)] for action in (first, second) if action != actions.NO_ACTION]

    def why_illegal(self, player: int, action: int) -> str:
        seat, name = self._checked_seat(player), self.encoding.action_to_text(action)
        return f"action {action} ({name}): {explain_action(self._state, seat, action)}"

    @property
    def last_move(self) -> str | None:
        move = int(self._state["last_move"])
        return str(move_named(move)) if move else None

    @property
    def is_mid_move(self) -> bool:
        return bool(self._state["picked_kind"] != NO_MOVE)

    def view(self, player: int) -> View:
        return view_of(self._state, self.options, self._checked_seat(player))

    def _scene(self, player: int | None, names: Sequence[str]) -> Scene:
        view = self.view(self.player if player is None else player)
        if player is None:
            down = self._state["cards"][DOWN:].tolist()
            hands = tuple(
                replace(hand, down=names_of(down[n])) for n, hand in enumerate(view.hands)
            )
            view = replace(view, hands=hands)
        move = int(self._state["last_move"])
        verdict = f"Out of time. {self.verdict}" if self.is_truncated else self.verdict
        return Scene(
            view=view,
            seat=player,
            names=seat_names(names, self.num_players),
            last_move=move_named(move) if move else None,
            last_player=int(self._state["last_player"]),
            verdict=verdict if self.is_over else "",
        )

    def to_dict(self) -> dict[str, Any]:
        return write_position(self._state, self.options)

    @classmethod
    def from_dict(cls, position: Any) -> Self:
        return cls._over(*read_position(position))


SPEC = GameSpec(
    name="celestial_rainbows",
    version=0,
    title=TITLE,
    score_name="rainbows",
    max_score=len(VERDICTS) - 1,
    cooperative=True,
    simultaneous=False,
    idle_action="end",
    forgives_illegal=False,
    options_type=Options,
    game_type=Game,
    record=RECORD,
    constants=("hand_size", "open_hands", "reward_cards"),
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
    marks_absence="face_up",
    after_seats={"picked_place": NUM_POWERS, "past_places": NUM_POWERS},
    best_score=lambda options: options.cards_per_color,
    powers=lambda options: POWERS[: options.num_powers] if options.magic_powers == "house" else (),
)
