"""The options of Rainbow Bunny Bop."""

from dataclasses import dataclass
from typing import ClassVar

from rainbow_envs.core.cards import RAINBOW
from rainbow_envs.core.options import BaseOptions, limit_or_none, variant
from rainbow_envs.support.checks import choice, flag, items, number, whole_number

MAX_CARDS_PER_COLOR = 10
MAX_PATIENCE = 100
MAX_FORESIGHT = 24  # with more, the largest table's observations outgrow a GPU's shared memory


def stacks_for(players: int) -> int:
    """Room for three stacks, and one more for each player beyond four."""
    return max(3, players - 1)


@dataclass(frozen=True, kw_only=True)
class Options(BaseOptions):
    """The options of Rainbow Bunny Bop.

    Attributes:
        max_cycles: The number of ticks, from 1 to 1,000,000, after which the game is truncated.
        reward: `"win"` pays +1 to the winner, and `-1 / (num_players - 1)` to each other seat.
            `"cards"` adds `1 / deck size` for each card shed, which the other seats pay equally.
        wild_cards: Whether one wild card is shuffled into each deck.
        cards_per_color: How many cards of each color a deck has, from 1 to 10.
        reshuffle: Whether a pile is shuffled when it becomes the deck.
        speeds: A positive weight for each seat. When cards race for a stack, a seat's chance to
            arrive next is in proportion to it. `None` makes them equal.
        patience: After this many ticks in which no card lands, from 0 to 100, a seat whose top card
            fits must play it. `None` is no limit; in TOML and on a command line, write `none`.
        foresight: How many of each seat's next flips, and of the cards under its top card, the
            observation also holds, from 0 to 24.
    """

    game_id: ClassVar[str] = "bunny_bop_v0"
    additions: ClassVar[tuple[str, ...]] = ("foresight", "history")
    max_cycles: int = 1000
    reward: str = "win"
    wild_cards: bool = False
    cards_per_color: int = 3
    reshuffle: bool = False
    speeds: tuple[float, ...] | None = None
    patience: int | None = variant(None)
    foresight: int = variant(0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(
            reward=choice(self.reward, "reward", ("win", "cards")),
            wild_cards=flag(self.wild_cards, "wild_cards"),
            cards_per_color=whole_number(
                self.cards_per_color, "cards_per_color", 1, MAX_CARDS_PER_COLOR
            ),
            reshuffle=flag(self.reshuffle, "reshuffle"),
            patience=limit_or_none(self.patience, "patience", 0, MAX_PATIENCE),
            foresight=whole_number(self.foresight, "foresight", 0, MAX_FORESIGHT),
        )
        if self.speeds is not None:
            speeds = items(self.speeds, "speeds (one a seat)", self.num_players, self.num_players)
            self._set(
                speeds=tuple(number(speed, "each of speeds", 1e-15, 1e15) for speed in speeds)
            )

    @property
    def deck_size(self) -> int:
        """How many cards each player is dealt."""
        return RAINBOW * self.cards_per_color + self.wild_cards
