"""For frameworks in which chance is a player, and no card is drawn before its time."""

from collections.abc import Sequence

import numpy as np

from rainbow_envs.core.game import engine_of
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import seed_game
from rainbow_envs.jit.compiling import kernel
from .encoding import MAX_ACTIONS
from .game import Game
from .options import Options
from .rules import shuffle_into_deck
from .state import NUM_POWERS, TITLE

HAS_PRIVATE_CARDS = True


def max_steps(options: Options) -> int:
    """A turn holds actions of up to two steps, each power, and `end`."""
    return options.max_cycles * options.num_players * (2 * MAX_ACTIONS + NUM_POWERS + 1)


def return_range(options: Options) -> tuple[float, float]:
    return 0, options.cards_per_color


@kernel(TITLE, keeps_gil=True)
def _shuffle_deck(states: Array, seeds: Array) -> None:
    state = states[0]
    seed_game(state, seeds[0])
    cards, powers = int(state.deck_cards), int(state.deck_powers)
    state.deck_size = state.deck_cards = state.deck_powers = 0
    shuffle_into_deck(state, cards, powers)


def with_new_future(game: Game, seed: int) -> Game:
    """The same hands, with a deck and a generator that owe nothing to the old ones."""
    game = game.clone()
    _shuffle_deck(engine_of(game).states, np.array([seed], np.uint64))
    return game


def took_chance(before: Game, after: Game) -> bool:
    """Whether a step drew a card or shuffled."""
    old, new = (engine_of(game).states[0] for game in (before, after))
    return bool(old["deck_size"] != new["deck_size"] or old["rng"] != new["rng"])


def is_foregone(game: Game, actions: Sequence[int]) -> bool:
    """Whether chance cannot change a step that `took_chance`."""
    return False
