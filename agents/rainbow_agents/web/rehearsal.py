"""One move at a spare table, before any link is given out."""

from rainbow_agents.watching.controls import web_controls_for
from rainbow_agents.watching.live_game import LiveGame
from rainbow_envs.core.game import dealt_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.spec import GameSpec


def rehearse(spec: GameSpec, options: BaseOptions) -> None:
    """Compile the rules now. On a first click they would stall every page, and use up ticks."""
    count = options.num_players
    live = LiveGame(dealt_game(spec, options, 0), [None] * count, ["person"] * count)
    for seat in live.people_to_move:
        live.choose(seat, web_controls_for(live.game, seat).choices()[0].move)
    live.advance()
