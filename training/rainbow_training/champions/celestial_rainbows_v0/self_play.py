"""Self-play over afterstates, at tables of every size at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rainbow_agents.celestial_rainbows.afterstates import TITLE, Choices, choices_in, write_features
from rainbow_envs.celestial_rainbows.game import SPEC
from rainbow_envs.celestial_rainbows.moves import KARMA, parts_of
from rainbow_envs.celestial_rainbows.options import Options
from rainbow_envs.celestial_rainbows.rules import begin_move, deal, finish_move, true_score
from rainbow_envs.celestial_rainbows.state import blank_state, place_of
from rainbow_envs.core.cards import RAINBOW, size
from rainbow_envs.core.layout import Layout
from rainbow_envs.core.record import PLAYING, Array
from rainbow_envs.core.rng import next_seed, seed_game
from rainbow_envs.jit.compiling import kernel

PLAYER_SHARES = {2: 0.22, 3: 0.12, 4: 0.42, 5: 0.07, 6: 0.07, 7: 0.05, 8: 0.05}
UNFINISHED = -1


class Steps(NamedTuple):
    """One row a step, and one column a game. Worths are in rainbows, for the whole game."""

    features: Array  # of the chosen afterstate
    banked: Array  # colors built by then, in rainbows
    chosen: Array  # its worth as the network sees it
    best: Array  # the best move's worth, with its costs and bonuses
    score: Array  # the final score if the game then ended, else UNFINISHED


@kernel(TITLE)
def _play_best(
    states: Array,
    blanks: Array,
    starts: Array,
    moves: Array,
    banked: Array,
    values: Array,
    noise: Array,
    karma_bonus: float,
    features: Array,
    record: Array,
) -> None:
    for game in range(len(states)):
        state = states[game]
        best, noisy_best, chosen = -np.inf, -np.inf, starts[game]
        for index in range(starts[game], starts[game + 1]):
            worth = banked[index] + values[index]
            kind, _, row_card = parts_of(moves[index])
            if kind == KARMA:
                clears_row = size(state.cards[place_of(row_card)]) == 1
                worth += karma_bonus if clears_row or karma_bonus < 0 else 0.0
            best = max(best, worth)
            if worth + noise[index] > noisy_best:
                noisy_best, chosen = worth + noise[index], index
        begin_move(state, moves[chosen])
        write_features(state, features[game])
        finish_move(state)
        record[0, game] = state.built / RAINBOW
        record[1, game] = state.built / RAINBOW + values[chosen]
        record[2, game] = best
        record[3, game] = UNFINISHED if state.status == PLAYING else true_score(state, 0)
        if state.status != PLAYING:
            seed = next_seed(state.seed)
            states[game] = blanks[game]
            seed_game(state, seed)
            deal(state)


class SelfPlay:
    """A fixed mix of tables. Four players come most often; half the tables have inert powers."""

    def __init__(self, games: int, layout: Layout, seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._layout = layout
        self.options = [
            Options(
                num_players=int(rng.choice(list(PLAYER_SHARES), p=list(PLAYER_SHARES.values()))),
                magic_powers="house" if rng.random() < 0.5 else "inert",
                hand_size=3 if rng.random() < 0.1 else 2,
            )
            for _ in range(games)
        ]
        self._blanks = np.repeat(blank_state(self.options[0]), games)
        for game, options in enumerate(self.options):
            self._blanks[game] = blank_state(options)[0]
        self._states = self._blanks.copy()
        for game, first_seed in enumerate(rng.integers(1 << 63, size=(games, 1), dtype=np.uint64)):
            here = slice(game, game + 1)
            SPEC.kernels.deal_games(self._states, np.array([game]), first_seed, self._blanks[here])
        self._gumbel = rng.gumbel(size=games * 1500).astype(np.float32)

    def play(
        self, value_of: Callable[[Choices], Array], steps: int, noise: float, karma_bonus: float
    ) -> Steps:
        """`karma_bonus` is paid for clearing a row. A negative one is charged for every karma."""
        features = np.empty((steps, len(self._states), self._layout.size), np.int8)
        records = np.empty((steps, 4, len(self._states)), np.float32)
        for step in range(steps):
            choices = choices_in(self._states, self._layout)
            offset = self._rng.integers(len(self._gumbel) - len(choices.moves))
            _play_best(
                *(self._states, self._blanks, choices.starts, choices.moves, choices.banked),
                value_of(choices),
                self._gumbel[offset : offset + len(choices.moves)] * np.float32(noise),
                *(karma_bonus, features[step], records[step]),
            )
        return Steps(features, *records.transpose(1, 0, 2))


def value_targets(steps: Steps, decay: float) -> Array:
    """TD(lambda) targets for all steps but the last, less what is already banked.

    Each backs up the best next move, not the one explored, so exploring does not lower it.
    """
    targets = steps.chosen.copy()
    for step in reversed(range(len(targets) - 1)):
        surprise = targets[step + 1] - steps.chosen[step + 1]
        going_on = steps.best[step + 1] + decay * surprise
        targets[step] = np.where(steps.score[step] == UNFINISHED, going_on, steps.score[step])
    return np.asarray((targets - steps.banked)[:-1])
