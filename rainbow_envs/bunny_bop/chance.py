"""For frameworks in which chance is a player, and no card is drawn before its time."""

from collections.abc import Sequence

from rainbow_envs.core.cards import NO_CARD
from rainbow_envs.core.game import engine_of
from .game import Game
from .options import Options
from .state import FLIP, WAIT

HAS_PRIVATE_CARDS = False


def max_steps(options: Options) -> int:
    return options.max_cycles


def return_range(options: Options) -> tuple[float, float]:
    """Shedding a whole deck pays as much as the win, and every rival may shed nearly all of one."""
    cards = int(options.reward == "cards")
    return -1 / (options.num_players - 1) - cards, 1 + cards


def with_new_future(game: Game, seed: int) -> Game:
    """What one seat cannot see, nobody can."""
    return game.resample(0, seed)


def took_chance(before: Game, after: Game) -> bool:
    """Every tick draws an order of arrival."""
    return True


def is_foregone(game: Game, actions: Sequence[int]) -> bool:
    """Whether chance cannot change a tick: it shows no new card, and holds no race."""
    state = engine_of(game).states[0]
    flipping = [seat for seat, action in enumerate(actions) if action == FLIP]
    playing = [seat for seat, action in enumerate(actions) if action not in (FLIP, WAIT)]
    may_win = 1 in state["total"][playing]  # which stops the moves that arrive later
    return len(playing) < 2 and not may_win and NO_CARD not in state["next_flip"][flipping]
