"""How well a model kept to the legal moves."""

from dataclasses import asdict, astuple, dataclass
from operator import add


@dataclass(frozen=True)
class ReplyCounts:
    moves: int = 0  # whole moves played
    unreadable: int = 0  # replies that named no move, or more than one
    illegal: int = 0  # replies that named a move against the rules
    fallbacks: int = 0  # moves drawn at random, because every reply was refused

    @property
    def fallback_rate(self) -> float:
        """The share of moves that were drawn at random."""
        return self.fallbacks / max(self.moves, 1)

    @property
    def refusal_rate(self) -> float:
        """The share of replies that were unreadable or illegal."""
        refused = self.unreadable + self.illegal
        return refused / max(refused + self.moves - self.fallbacks, 1)

    def to_dict(self) -> dict[str, float]:
        """The counts and the rates, as JSON values."""
        rates = {"refusal_rate": self.refusal_rate, "fallback_rate": self.fallback_rate}
        return asdict(self) | rates

    def __add__(self, other: "ReplyCounts") -> "ReplyCounts":
        return ReplyCounts(*map(add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        return (
            f"{self.fallbacks:,} of {self.moves:,} moves drawn at random "
            f"({self.fallback_rate:.1%}); replies refused: {self.unreadable:,} unreadable, "
            f"{self.illegal:,} illegal"
        )
