"""For frameworks in which chance is a player, and no card is drawn before its time."""

from .game import Game
from .options import Options

HAS_PRIVATE_CARDS = False


def max_steps(options: Options) -> int:
    return options.max_cycles


def return_range(options: Options) -> tuple[float, float]:
    """Shedding a whole deck pays as much as the win."""
    most = 2 if options.reward == "cards" else 1
    return -most / (options.num_players - 1), most


def with_new_future(game: Game, seed: int) -> Game:
    """What one seat cannot see, nobody can."""
    return game.resample(0, seed)


def took_chance(before: Game, after: Game) -> bool:
    """Every tick draws an order of arrival."""
    return True
