"""What an analysis must know of this game, to turn a critic's numbers into chances to win."""

from functools import cache

import numpy as np

from rainbow_agents.bunny_bop.win_chances import GREEDY, TITLE, TRAINED, Judge, chance_to_win
from rainbow_agents.networks.compiled import Layers, packed
from rainbow_agents.networks.weights import Network, shipped_file
from rainbow_envs.core.cards import RAINBOW
from rainbow_envs.core.record import MAX_PLAYERS, Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.jit.compiling import kernel

WORLDS, STEPS = 16, 6  # in which a move is tried, and for how long
_SUREST = 1e-4


def earned(states: Array, seats: Array, reward: str) -> Array:
    """The reward since the deal, in a game that is not over."""
    own, rivals = standing(states, seats).T
    return np.asarray((rivals - own) * (reward == "cards"))


def standing(states: Array, seats: Array) -> Array:
    """The share of its cards that the seat still holds, and its rivals' mean of the same."""
    dealt = RAINBOW * states["cards_per_color"].astype(np.int64) + states["wild_cards"]
    own = states["total"][np.arange(len(seats)), seats]
    rivals = (states["total"].sum(axis=1) - own) / (states["num_players"] - 1)
    return np.column_stack([own / dealt, rivals / dealt])


def stand_in(spec: GameSpec, states: Array, seats: Array) -> Array:
    """For a network that has no critic: the log-odds of a win, as the champion's judge has them."""
    chances, styles = np.empty(len(seats)), np.empty(MAX_PLAYERS, np.int64)
    _judge_all(states, seats.astype(np.int64), styles, Judge.using(_judge(spec)), chances)
    chances = chances.clip(_SUREST, 1 - _SUREST)
    return np.asarray(np.log(chances / (1 - chances)))


@cache
def _judge(spec: GameSpec) -> Layers:
    return packed(Network.load(shipped_file(spec, "champion")))


@kernel(TITLE)
def _judge_all(states: Array, seats: Array, styles: Array, judge: Judge, chances: Array) -> None:
    for row, seat in enumerate(seats):
        for other in range(len(styles)):
            styles[other] = TRAINED if other == seat else GREEDY
        chances[row] = chance_to_win(states[row], seat, styles, judge)
