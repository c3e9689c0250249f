"""The options of Celestial Rainbows."""

from dataclasses import dataclass
from typing import ClassVar

from rainbow_envs.core.cards import RAINBOW
from rainbow_envs.core.options import BaseOptions, variant
from rainbow_envs.support.checks import choice, flag, whole_number
from rainbow_envs.support.errors import InputError

# As printed. The variants only make them smaller.
CARDS_PER_COLOR, NUM_POWERS, FULL_ROW = 7, 5, 7


@dataclass(frozen=True, kw_only=True)
class Options(BaseOptions):
    """The options of Celestial Rainbows.

    The defaults of `cards_per_color`, `num_powers`, `row_limit` and `open_hands` are the printed
    game. Other values make it smaller, and leave the spaces as they are.

    Attributes:
        max_cycles: The number of rounds of the table, from 1 to 1,000,000, after which the game is
            truncated.
        reward: `"rainbows"` pays +1 for each rainbow, and `"cards"` pays +1/7 for each color added.
            Every seat gets the same reward.
        hand_size: The cards in each half of a hand: 2, or 3, which the rulebook offers as an easier
            game for two.
        first_player: The seat that moves first, or `"random"`.
        magic_powers: `"house"` gives the Magic Powers our house rules. With `"inert"` they are
            drawn, earned and lost, but never used.
        cards_per_color: How many cards of each color the deck has, from 3 to 7. The game also ends
            at that many rainbows. A table that the cards cannot deal is refused.
        num_powers: How many Magic Powers the deck has, from 0 to 5, taken from the top of their
            list. With none there are no rows, so only `max_cycles` stops a team that keeps swapping
            or passing.
        row_limit: The number of cards, from 3 to 7, at which a row leaves the game.
        open_hands: Whether every face-down card is known to all, in the field `known`, whatever
            `memory` is. Such a card still forces no build.
    """

    game_id: ClassVar[str] = "celestial_rainbows_v0"
    max_cycles: int = 100
    reward: str = "rainbows"
    hand_size: int = 2
    first_player: int | str = 0
    magic_powers: str = "house"
    cards_per_color: int = variant(CARDS_PER_COLOR)
    num_powers: int = variant(NUM_POWERS)
    row_limit: int = variant(FULL_ROW)
    open_hands: bool = variant(False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(
            reward=choice(self.reward, "reward", ("rainbows", "cards")),
            hand_size=whole_number(self.hand_size, "hand_size", 2, 3),
            first_player=(
                choice(self.first_player, "first_player, if not a seat", ("random",))
                if isinstance(self.first_player, str)
                else whole_number(self.first_player, "first_player", 0, self.num_players - 1)
            ),
            magic_powers=choice(self.magic_powers, "magic_powers", ("house", "inert")),
            cards_per_color=whole_number(
                self.cards_per_color, "cards_per_color", 3, CARDS_PER_COLOR
            ),
            num_powers=whole_number(self.num_powers, "num_powers", 0, NUM_POWERS),
            row_limit=whole_number(self.row_limit, "row_limit", 3, FULL_ROW),
            open_hands=flag(self.open_hands, "open_hands"),
        )
        needed, cards = 2 * self.hand_size * self.num_players, RAINBOW * self.cards_per_color + 1
        if needed > cards:
            raise InputError(
                f"{self.num_players} hands take {needed} cards, and cards_per_color="
                f"{self.cards_per_color} gives {cards}; raise it, or lower num_players or hand_size"
            )
