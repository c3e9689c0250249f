"""All that a drawing may show: one view, and the last tick, which every seat saw."""

from dataclasses import dataclass

from rainbow_envs.render.lettering import point_of_view
from .view import View

FLIPS_SHOWN = 3


@dataclass(frozen=True)
class Scene:
    view: View
    seat: int | None  # `None` for the whole table, whose view has every deck filled in
    names: tuple[str, ...]
    last_move: tuple[str, ...]  # one a seat; empty before the first tick
    landed: tuple[int, ...]
    verdict: str  # empty until the game is over

    @property
    def status(self) -> str:
        parts = f"tick {self.view.tick}", self._patience, point_of_view(self.seat)
        return ", ".join(filter(None, parts))

    @property
    def _patience(self) -> str:
        patience, idle = self.view.options.patience, self.view.idle
        if patience is None or idle is None or self.view.is_over:
            return ""
        return f"patience {patience - idle}" if idle < patience else "must play or flip"

    @property
    def news(self) -> str:
        """Who played where, and whom they beat to it."""
        reports = []
        for move in sorted({self.last_move[seat] for seat in self.landed}):
            winners = [seat for seat in self.landed if self.last_move[seat] == move]
            losers = self._losers(move)
            beaten = f" beat {_listed(losers)}" if losers else ""
            reports.append(f"{move}: player{'s' * (len(winners) > 1)} {_listed(winners)}{beaten}")
        return "; ".join(reports) or ("no card played" if self.last_move else "")

    def outcome(self, seat: int) -> str:
        """What became of a seat's last move: such as `flip`, `stack1` or `won stack1`."""
        if not self.last_move:
            return ""
        move = self.last_move[seat]
        if move in ("flip", "wait") or not self._losers(move):
            return move
        if len(self._losers(move)) == self.last_move.count(move):
            return "too late"  # the game was won before any of them arrived
        return f"{'won' if seat in self.landed else 'lost'} {move}"

    def _losers(self, move: str) -> list[int]:
        return [s for s, made in enumerate(self.last_move) if made == move and s not in self.landed]


def _listed(seats: list[int]) -> str:
    return ", ".join(map(str, seats))
