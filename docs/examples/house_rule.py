"""Swap one house rule for another: here `prism` adds two colors, but only to an empty rainbow."""

from rainbow_envs import celestial_rainbows_v0
from rainbow_envs.core.arrays import State


def double_prism(state: State) -> None:
    state.built += 2


def rainbow_is_empty(state: State) -> bool:
    return state.built % 7 == 0


# Before the first game, which compiles the rules with these two functions in them.
celestial_rainbows_v0.replace_power("prism", double_prism, usable=rainbow_is_empty)

position = celestial_rainbows_v0.Game(num_players=2, seed=0).to_dict()
position["deck"].remove("prism")
position["powers"] = [{"power": "prism", "owner": 0}]
game = celestial_rainbows_v0.Game.from_dict(position)
game.play("power prism")
print("next color:", game.view(0).next_color)
