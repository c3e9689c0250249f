"""All that a drawing may show: one view, and the last move, which every seat saw."""

from dataclasses import dataclass

from rainbow_envs.render.lettering import counted, point_of_view
from .notation import Move
from .view import Hand, Row, View


@dataclass(frozen=True)
class Scene:
    view: View
    seat: int | None  # `None` for the whole table, whose view has every hand filled in
    names: tuple[str, ...]
    last_move: Move | None
    last_player: int
    verdict: str  # empty until the game is over

    @property
    def status(self) -> str:
        turn = "game over" if self.view.is_over else f"turn {self.view.turn + 1}"
        return f"{turn}, {point_of_view(self.seat)}"

    @property
    def news(self) -> str:
        if self.view.picked:
            return f"player {self.view.player}: {self.view.picked} with ..."
        return f"player {self.last_player}: {self.last_move}" if self.last_move else ""

    @property
    def next_up(self) -> str:
        return "" if self.view.is_over else f"next: {self.view.next_color}"

    @property
    def final_turns(self) -> str:
        turns = self.view.final_turns
        return f"{counted(turns, 'final turn')} left" if turns and not self.view.is_over else ""

    @property
    def powers_heading(self) -> str:
        is_inert = self.view.options.magic_powers == "inert"
        return "Powers (inert)" if is_inert else "Powers (house rules)"

    def countdown(self, row: Row) -> str:
        """How many more cards would take a row out of play. An empty deck feeds none."""
        is_fed = self.view.deck_size and not self.view.is_over
        return f"lost in {self.view.options.row_limit - len(row.cards)}" if is_fed else "not fed"

    def is_to_move(self, seat: int) -> bool:
        return seat == self.view.player and not self.view.is_over


def face_down(hand: Hand) -> list[tuple[str | None, bool]]:
    """Each face-down card, and whether every seat knows it."""
    return [
        (color, color is not None and hand.down[:index].count(color) < hand.known.count(color))
        for index, color in enumerate(hand.down)
    ]
