"""OpenSpiel's information-set Monte Carlo tree search, as one of our policies."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from rainbow_envs.core.game import engine_of
from rainbow_envs.core.kernels import legal_bits_for, legal_finder, random_legal
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import PLAYING, Array
from rainbow_envs.core.rng import seed_game
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.jit.compiling import kernel
from rainbow_envs.openspiel import SpielState
from rainbow_envs.openspiel.game import game_with
from rainbow_envs.seating.policy import Seated
from rainbow_envs.support.checks import number, whole_number
from rainbow_envs.support.errors import InputError

__all__ = ["ISMCTS"]


class ISMCTS:
    """OpenSpiel's information-set Monte Carlo tree search, as a policy for a cooperative game.

    Args:
        simulations: The simulations for each move. Each guesses the hidden cards anew.
        rollouts: The games of random play whose mean values a leaf.
        uct_c: The exploration constant of UCT, in units of the reward.

    Attributes:
        wants_games: As a `Policy`, it is given games that are resampled for its seat, so it cannot
            see a hidden card.
    """

    wants_games = True

    def __init__(self, simulations: int = 100, rollouts: int = 16, uct_c: float = 0.3) -> None:
        self.simulations = whole_number(simulations, "simulations", 2, 10**7)
        self.rollouts = whole_number(rollouts, "rollouts", 1, 10**5)
        self.uct_c = number(uct_c, "uct_c", 0, 1e6)
        self.seed(None)

    def seed(self, seed: int | None) -> None:
        """Seed the search.

        Args:
            seed: The seed of its generator. `None` draws a fresh one.
        """
        self._rng = np.random.RandomState(np.random.PCG64(seed))

    def check_table(self, spec: GameSpec, options: BaseOptions) -> None:
        """Refuse a game that is not cooperative and played in turns.

        Args:
            spec: The game that it is about to play.
            options: That game's options.
        """
        if spec.simultaneous or not spec.cooperative:
            raise InputError(f"ISMCTS plays cooperative games in turns, and {spec.id} is not one")

    def __call__(self, seated: Sequence[Seated], masks: Array) -> list[int]:
        from open_spiel.python.algorithms.ismcts import ISMCTSBot  # after the check for the extra

        kind = game_with(seated[0][0].options)
        rollouts = _RandomRollouts(self.rollouts, self._rng)
        bot = ISMCTSBot(kind, rollouts, self.uct_c, self.simulations, random_state=self._rng)
        # The bot's own sampler cannot be seeded.
        bot.set_resampler(lambda state, seat: state.resample_from_infostate(seat, self._rng.rand))
        return [int(bot.step(kind.state_at(game))) for game, _ in seated]


class _RandomRollouts:
    """Gives what OpenSpiel's `RandomRolloutEvaluator` does, from compiled code."""

    def __init__(self, count: int, rng: np.random.RandomState) -> None:
        self._count, self._rng = count, rng

    def prior(self, state: SpielState) -> list[tuple[int, float]]:
        legal = state.legal_actions()
        return [(action, 1 / len(legal)) for action in legal]

    def evaluate(self, state: SpielState) -> Array:
        game = state.to_game()
        states = engine_of(game).states.repeat(self._count)
        seeds = self._rng.randint(1 << 63, size=(2, self._count), dtype=np.uint64)
        legal, action = legal_bits_for(game.encoding.num_actions), np.zeros(1, np.int64)
        gained = _rollout_kernel(game.spec)(states, seeds[0], seeds[1], legal, action)
        return np.asarray(np.add(state.returns(), gained / self._count))


@cache
def _rollout_kernel(spec: GameSpec) -> Callable[..., Any]:
    rules = spec.rules
    find_legal, redeal_hidden = legal_finder(rules.write_legal), rules.redeal_hidden
    apply_actions, last_reward = rules.apply_actions, rules.last_reward

    @kernel(spec.title)
    def roll_out(states: Array, seeds: Array, keys: Array, legal: Array, action: Array) -> float:
        gained = 0.0
        for game in range(len(states)):
            state, steps = states[game], 0
            seed_game(state, seeds[game])
            redeal_hidden(state, state.player)
            while state.status == PLAYING:
                find_legal(state, state.player, legal)
                action[0] = random_legal(legal, keys[game], steps)
                apply_actions(state, action)
                gained += last_reward(state, 0)
                steps += 1
        return gained

    return roll_out
