"""What a move gave away, in a judge's opinion: for a replay's review, and as a reward."""

from itertools import islice, pairwise
from typing import Any, NamedTuple

from rainbow_agents.analysis.analyze import Panel
from rainbow_agents.analysis.moves import Candidate
from rainbow_agents.analysis.positions import Game, Position, positions_along
from rainbow_agents.loading import label
from rainbow_envs.core.game import dealt_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.replay import Replay
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.errors import InputError


class Verdict(NamedTuple):
    """On one seat's move."""

    seat: int
    best_move: str
    expected: float  # the final score, after the best move
    regret: float


class Judge:
    """A policy that values moves. One that does not is refused at once."""

    def __init__(
        self, policy: Any, spec: GameSpec, options: BaseOptions, against: Any = None
    ) -> None:
        self._panel = Panel(policy, spec, options, against)
        self.name = label(self._panel.name, self._panel.policy)
        start = dealt_game(spec, options, 0)
        self.regret(start, start.actors[0], spec.idle_action)

    def regret(self, game: Game, seat: int, move: str) -> float:
        """Its best value less that of this move."""
        (analysis,) = self._panel.analyze(lambda policy: [Position(game, seat)])
        return self._verdict(analysis, seat, move).regret

    def review(self, replay: Replay, first: int, last: int) -> list[list[Verdict]]:
        """On the moves from `first` up to `last`, with a verdict for each seat that acted."""
        watched = Replay(replay.start, replay.moves[:last])

        def positions_for(policy: Policy) -> list[Position]:
            along = positions_along(policy, watched, seed=0)[first:last]
            return [position for to_move in along for position in to_move.values()]

        analyses, found = iter(self._panel.analyze(positions_for)), []
        for before, after in islice(pairwise(watched.games()), first, None):
            played = after.last_move if after.spec.simultaneous else [after.last_move]
            moves = zip(before.actors, played, strict=True)
            found.append([self._verdict(next(analyses), *each) for each in moves])
        return found

    def _verdict(self, analysis: list[Candidate], seat: int, move: str) -> Verdict:
        """A move that it gave no value counts as the worst that it did."""
        values = {str(each.move): each.value for each in analysis if each.value is not None}
        if not values:
            raise InputError(
                f"{self.name} gives no values, so it cannot judge moves; "
                "use a network or a search, such as champion"
            )
        best = max(values, key=values.__getitem__)
        return Verdict(
            seat, best, values[best], values[best] - values.get(move, min(values.values()))
        )
