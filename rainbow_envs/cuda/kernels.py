"""The entry points on a GPU, built for each game from the same rules. One thread plays one game."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from rainbow_envs.core.kernels import Rules, allows, random_legal, write_mask
from rainbow_envs.core.record import MAX_PLAYERS, PLAYING, TERMINATED, TRUNCATED, Array
from rainbow_envs.core.rng import mix, next_seed, seed_game
from rainbow_envs.jit.compiling import inlined
from rainbow_envs.jit.cuda.blocks import (
    Block,
    copy_alone,
    copy_together,
    overlay,
    take_ticket,
    wait_for_block,
    words_of,
)
from rainbow_envs.jit.cuda.launching import block_kernel, row_kernel

# Places in `refusals`: how many steps were refused, and the game and actions of the first.
COUNT, GAME, ACTIONS = range(3)
REFUSALS_SIZE = ACTIONS + MAX_PLAYERS


def padded(record: np.dtype[Any]) -> np.dtype[Any]:
    """An odd number of words long, so that neighboring games lie in different banks of memory."""
    fields: Mapping[str, Any] = record.fields or {}
    layout: Any = {
        "names": list(fields),
        "formats": [field[0] for field in fields.values()],
        "offsets": [field[1] for field in fields.values()],
        "itemsize": record.itemsize | 8,
    }
    return np.dtype((np.record, np.dtype(layout, align=True)))


@row_kernel("the sampler")
def sample(game: int, legal: Array, keys: Array, actions: Array) -> None:
    """Each game has a copy of the one key, so that no thread waits for another to advance it."""
    actors = actions.shape[1]
    for actor in range(actors):
        actions[game, actor] = random_legal(legal[game, actor], keys[game], game * actors + actor)
    keys[game] = mix(keys[game])


@inlined
def _all_allowed(legal: Array, num_actions: int, actions: Array) -> bool:
    is_allowed = True
    for actor in range(len(actions)):
        is_allowed &= allows(legal[actor], num_actions, actions[actor])
    return is_allowed


@inlined
def _refuse(game: int, record: Array, actions: Array, refusals: Array, refused: Array) -> None:
    """Keep the first refused game as it is now, since it may play on before the host looks."""
    if take_ticket(refusals, COUNT) == 0:
        copy_alone(record, refused)
        refusals[GAME] = game
        for actor in range(len(actions)):
            refusals[ACTIONS + actor] = actions[actor]


class CudaKernels:
    """One game's entry points. Each is compiled when it is first called."""

    def __init__(self, title: str, rules: Rules) -> None:
        deal, write_legal, apply_actions, last_reward, true_score = rules[:5]
        write_observation, write_state, redeal_hidden = rules[5:8]

        @inlined
        def start(states: Array, game: int, blank: Array, seed: int) -> None:
            copy_alone(blank, states[game : game + 1])
            seed_game(states[game], seed)
            deal(states[game])

        @row_kernel(title)
        def deal_games(game: int, states: Array, blank: Array, where: Array, seeds: Array) -> None:
            """With no seeds, each game's next deal."""
            if where[game, 0]:
                seed = seeds[game] if len(seeds) else next_seed(states[game].seed)
                start(states, game, blank, seed)

        @row_kernel(title)
        def resample(game: int, states: Array, seat: int, seeds: Array) -> None:
            seed_game(states[game], seeds[game])
            redeal_hidden(states[game], seat)

        @row_kernel(title)
        def write_scores(game: int, states: Array, out: Array) -> None:
            for seat in range(out.shape[1]):
                out[game, seat] = true_score(states[game], seat)

        @block_kernel(title)
        def write_states(block: Block, states: Array, out: Array) -> None:
            """Needs shared memory for a row of `out`."""
            rows = overlay(block.shared, 0, out[block.first : block.stop])
            if block.thread < len(rows):
                write_state(states[block.first + block.thread], rows[block.thread])
            wait_for_block()
            copy_together(block, rows, out[block.first : block.stop])

        @row_kernel(title)
        def observe_seats(row: int, states: Array, games: Array, seats: Array, out: Array) -> None:
            write_observation(states[games[row]], seats[row], out[row])

        @block_kernel(title)
        def step_many(
            block: Block,
            states: Array,
            blank: Array,
            legal: Array,
            refusals: Array,
            refused: Array,
            auto_reset: int,
            actions: Array,
            where: Array,
            observation: Array,
            mask: Array,
            reward: Array,
            terminated: Array,
            truncated: Array,
            player: Array,
            score: Array,
            final_observation: Array,
        ) -> None:
            """Needs shared memory for a record, its legal bits, and its observations or masks."""
            first, stop, own = block.first, block.stop, block.thread
            game, actors = first + own, actions.shape[1]
            records = overlay(block.shared, 0, states[first:stop])
            bits = overlay(block.shared, len(words_of(records)), legal[first:stop])
            rest = len(words_of(records)) + len(words_of(bits))
            seen = overlay(block.shared, rest, observation[first:stop])
            masks = overlay(block.shared, rest, mask[first:stop])  # once `seen` has left

            copy_together(block, states[first:stop], records)
            wait_for_block()
            if game < stop:
                state = records[own]
                steps = where[game, 0] and state.status == PLAYING
                if steps and not _all_allowed(legal[game], mask.shape[2], actions[game]):
                    _refuse(game, records[own : own + 1], actions[game], refusals, refused)
                    steps = False
                if steps:
                    apply_actions(state, actions[game])
                for actor in range(actors):
                    reward[game, actor] = last_reward(state, actor) if steps else 0.0
                    score[game, actor] = true_score(state, actor)
                terminated[game] = state.status == TERMINATED
                truncated[game] = state.status == TRUNCATED
                if state.status != PLAYING:
                    for actor in range(actors):
                        seat = state.player + actor
                        write_observation(state, seat, final_observation[game, actor])
                    if auto_reset:
                        start(records, own, blank, next_seed(state.seed))
                player[game] = state.player
                for actor in range(actors):
                    write_observation(state, state.player + actor, seen[own, actor])
                    for word in range(bits.shape[2] >> 3):
                        words_of(bits[own, actor])[word] = 0
                    if state.status == PLAYING:
                        write_legal(state, state.player + actor, bits[own, actor])
            wait_for_block()
            copy_together(block, records, states[first:stop])
            copy_together(block, bits, legal[first:stop])
            copy_together(block, seen, observation[first:stop])
            wait_for_block()
            if game < stop:
                for actor in range(actors):
                    write_mask(bits[own, actor], masks[own, actor])
            wait_for_block()
            copy_together(block, masks, mask[first:stop])

        self.deal_games, self.resample, self.step_many = deal_games, resample, step_many
        self.write_scores, self.write_states = write_scores, write_states
        self.observe_seats = observe_seats


kernels_for = functools.cache(CudaKernels)  # the versions of a game share theirs
