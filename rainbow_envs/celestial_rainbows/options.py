"""The options of Celestial Rainbows."""

from dataclasses import dataclass

from rainbow_envs.core.options import BaseOptions
from rainbow_envs.support.checks import choice, whole_number


@dataclass(frozen=True, kw_only=True)
class Options(BaseOptions):
    max_cycles: int = 100
    reward: str = "rainbows"
    hand_size: int = 2
    first_player: int | str = 0
    magic_powers: str = "house"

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
        )
