"""The compiled entry points, written once and built for each game from its rules.

An *actor* is a seat that acts in this step: actor `k` is seat `state.player + k`. Legal actions
are kept as bits, eight to a byte, from which masks, checks and random choices all follow.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rainbow_envs.core.cards import one_of_each
from rainbow_envs.core.record import PLAYING, TERMINATED, TRUNCATED, Array, State
from rainbow_envs.core.rng import MAX_SEED, mix, next_seed, seed_game
from rainbow_envs.jit import threads
from rainbow_envs.jit.compiling import compiled, inlined, kernel
from rainbow_envs.jit.constants import FixedRecord, fixed
from rainbow_envs.jit.intrinsics import (
    count_bits,
    get_word,
    nth_bit,
    prefetch,
    put_32_bits,
    put_half_word,
    put_word,
)

WriteLegal = Callable[[State, int, Array], None]

ALL_LEGAL = -1
_FOUR_BYTES = np.array([one_of_each(bits) for bits in range(16)])
_CACHE_LINE = 64
_AHEAD = 3  # games between a prefetch and its use
_MOST_WORDS = 5  # of legal-action bits


class Rules(NamedTuple):
    """A game's compiled functions."""

    deal: Callable[[State], None]  # onto a blank, seeded state
    write_legal: WriteLegal  # sets a seat's bits in a zeroed array
    apply_actions: Callable[[State, Array], None]  # one legal action an actor
    last_reward: Callable[[State, int], float]
    true_score: Callable[[State, int], int]
    write_observation: Callable[[State, int, Array], None]  # fills every entry
    write_state: Callable[[State, Array], None]  # fills every entry
    redeal_hidden: Callable[[State, int], None]  # what one seat cannot see


def legal_bits_for(num_actions: int, *shape: int) -> Array:
    """Room for legal-action bits, in whole words."""
    assert 4 <= num_actions <= 64 * _MOST_WORDS
    return np.zeros((*shape, -(-num_actions // 64) * 8), np.uint8)


@inlined
def allows(legal: Array, num_actions: int, action: int) -> bool:
    return 0 <= action < num_actions and legal[action >> 3] >> (action & 7) & 1 != 0


@inlined
def write_mask(legal: Array, mask: Array) -> None:
    """The last write overlaps the one before it, to end where the mask does."""
    if len(mask) <= 64:
        bits, last = get_word(legal, 0), len(mask) - 4
        put_half_word(mask, 0, _FOUR_BYTES[bits & 15])
        for four in range(1, last + 3 >> 2):
            put_half_word(mask, 4 * four, _FOUR_BYTES[bits >> 4 * four & 15])
        put_half_word(mask, last, _FOUR_BYTES[bits >> last & 15])
        return
    for word in range(len(mask) >> 6):
        put_32_bits(mask, 64 * word, get_word(legal, 8 * word))
        put_32_bits(mask, 64 * word + 32, get_word(legal, 8 * word) >> 32)
    if len(mask) & 32:
        put_32_bits(mask, len(mask) & ~63, get_word(legal, 8 * (len(mask) >> 6)))
    last, byte = len(mask) - 32, (len(mask) + 7 >> 3) - 8
    put_32_bits(mask, last, get_word(legal, byte) >> last - 8 * byte)


@inlined
def random_legal(legal: Array, key: int, slot: int) -> int:
    """A uniform legal action, or 0 if there is none. It depends only on `key` and `slot`."""
    total = count_bits(get_word(legal, 0))
    for word in range(1, len(legal) >> 3):
        total += count_bits(get_word(legal, 8 * word))
    drawn = mix(int(key) + int(np.uint64(slot)) & MAX_SEED)
    skip = (drawn >> 11 & (1 << 53) - 1) * total >> 53
    # Written without branches, which would be mispredicted on every random choice.
    chosen = 0
    for word in range((len(legal) >> 3) - 1):
        passed = count_bits(get_word(legal, 8 * word))
        is_later = int(chosen == word) & int(skip >= passed)
        chosen, skip = chosen + is_later, skip - is_later * passed
    return 64 * chosen + nth_bit(get_word(legal, 8 * chosen), skip) if total else 0


@inlined
def _prefetch_row(array: Array, row: int, length: int, itemsize: int) -> None:
    for byte in range(0, length * itemsize, _CACHE_LINE):
        prefetch(array, row * length, byte)


def starter(
    deal: Callable[[State], None], record: FixedRecord | None = None
) -> Callable[[Array, int, Array, int], None]:
    @compiled
    def start(states: Array, game: int, blank: Array, seed: int) -> None:
        states[game] = blank[0]
        seed_game(states[game], seed)
        deal(fixed(states[game], record))

    return start


def legal_finder(write_legal: WriteLegal) -> WriteLegal:
    @inlined
    def find_legal(state: State, seat: int, legal: Array) -> None:
        put_word(legal, 0, 0)
        # A loop up to the length would become a call.
        for word in range(1, _MOST_WORDS if len(legal) > 8 else 0):
            if 8 * word < len(legal):
                put_word(legal, 8 * word, 0)
        if state.status == PLAYING:
            write_legal(state, seat, legal)

    return find_legal


class Table(NamedTuple):
    """What is the same in all the games of a batch. The default stands for any."""

    record: FixedRecord | None = None
    actors: int = 0
    observation_size: int = 0
    num_actions: int = 0


@cache
def step_kernel(title: str, rules: Rules, table: Table) -> Callable[..., bool]:
    """The kernel that steps a batch. The more that `table` fixes, the quicker its code."""
    apply_actions, last_reward, true_score, write_observation = rules[2:6]
    record, fixed_actors, observation_size, num_actions = table
    busy_bytes = record.record.offset("past") if record else 0  # the history ends a record
    start, find_legal = starter(rules.deal, record), legal_finder(rules.write_legal)

    @kernel(title)
    def step_many(
        member: int,
        board: Array,
        bell: Array,
        states: Array,
        blank: Array,
        legal: Array,
        given: Array,
        actions: Array,
        stepped: Array,
        auto_reset: bool,
        key: Array,
        sampled: Array,
        observation: Array,
        mask: Array,
        reward: Array,
        terminated: Array,
        truncated: Array,
        player: Array,
        score: Array,
        final_observation: Array,
        ended: Array,
    ) -> bool:
        """Step the games marked in `stepped` and describe them all, as one of a team.

        If any action is illegal, it returns false, and no game changes. The `given` actions are
        copied to `actions`, where nothing can change them between the check and the step.
        `ended` marks the rows of `final_observation` that are not zero, before and after.
        """
        actors = fixed_actors or actions.shape[1]
        if observation_size:  # from these, the compiler knows the length of every row
            assert observation.shape[2] == observation_size
            assert mask.shape[2] == num_actions
            assert legal.shape[2] == (num_actions + 63) // 64 * 8
        ticket, checked, faults = threads.clock_in(member, board, bell), 0, 0
        for index in range(threads.num_chunks(board)):
            first, stop = threads.claim_check(member, board, index)
            checked += stop - first
            for game in range(first, stop):
                for actor in range(actors):
                    actions[game, actor] = action = given[game, actor]
                    if stepped[game] and not allows(legal[game, actor], mask.shape[2], action):
                        faults += 1
        if not threads.all_pass(board, checked, faults):
            return False
        for index in range(threads.num_chunks(board)):
            first, stop = threads.claim(member, board, index)
            for game in range(first, stop):
                if observation_size:  # a large batch lies outside the processor's caches
                    _prefetch_row(states, game + _AHEAD, 1, busy_bytes)
                    _prefetch_row(observation, game + _AHEAD, actors * observation_size, 1)
                    _prefetch_row(mask, game, actors * num_actions, 1)
                state = fixed(states[game], record)
                if stepped[game]:
                    apply_actions(state, actions[game])
                for actor in range(actors):
                    reward[game, actor] = last_reward(state, actor) if stepped[game] else 0.0
                    score[game, actor] = true_score(state, actor)
                terminated[game] = state.status == TERMINATED
                truncated[game] = state.status == TRUNCATED
                if state.status != PLAYING:
                    ended[game] = True
                    for actor in range(actors):
                        seat = state.player + actor
                        write_observation(state, seat, final_observation[game, actor])
                    if auto_reset:
                        start(states, game, blank, next_seed(state.seed))
                elif ended[game]:
                    ended[game] = False
                    for actor in range(actors):
                        for entry in range(observation.shape[2]):
                            final_observation[game, actor, entry] = 0
                player[game] = state.player
                for actor in range(actors):
                    find_legal(state, state.player + actor, legal[game, actor])
                    write_observation(state, state.player + actor, observation[game, actor])
            # Apart, since no branch here is mispredicted, and so the processor overlaps the games.
            for game in range(first, stop):
                for actor in range(actors):
                    bits = legal[game, actor]
                    write_mask(bits, mask[game, actor])
                    if len(sampled):
                        sampled[game, actor] = random_legal(bits, key[0], game * actors + actor)
            threads.report(board, stop - first)
        threads.clock_out(member, board, bell, ticket)
        return True

    return step_many


class Kernels:
    """One game's entry points. Each is compiled when it is first called."""

    def __init__(self, title: str, rules: Rules, simultaneous: bool) -> None:
        deal, write_legal, apply_actions, last_reward, true_score = rules[:5]
        write_observation, write_state, redeal_hidden = rules[5:]
        # A `Game` has no lock, so what it calls keeps the GIL.
        entry_point, atomic_entry_point = kernel(title), kernel(title, keeps_gil=True)

        start, find_legal = starter(deal), legal_finder(write_legal)

        @entry_point
        def deal_games(states: Array, games: Array, seeds: Array, blank: Array) -> None:
            for index, game in enumerate(games):
                start(states, game, blank, seeds[index])

        @entry_point
        def resample(states: Array, seat: int, seeds: Array) -> None:
            for game in range(len(states)):
                seed_game(states[game], seeds[game])
                redeal_hidden(states[game], seat)

        @atomic_entry_point
        def observe_one(states: Array, seat: int, legal: Array, seen: Array, mask: Array) -> None:
            write_observation(states[0], seat, seen)
            find_legal(states[0], seat, legal)
            write_mask(legal, mask)

        @atomic_entry_point
        def step_one(
            states: Array, actions: Array, num_actions: int, legal: Array, outcome: Array
        ) -> int:
            """Return the first actor whose action is illegal, or else play and fill `outcome`."""
            state = states[0]
            for actor in range(len(actions)):
                find_legal(state, state.player + actor, legal)
                if not allows(legal, num_actions, actions[actor]):
                    return actor
            apply_actions(state, actions)
            outcome[0] = state.status
            outcome[1] = state.player
            for actor in range(len(actions)):
                outcome[2 + actor] = last_reward(state, actor)
            return ALL_LEGAL

        @atomic_entry_point
        def write_scores(states: Array, out: Array) -> None:
            for game in range(len(states)):
                for seat in range(out.shape[1]):
                    out[game, seat] = true_score(states[game], seat)

        @atomic_entry_point
        def write_states(states: Array, out: Array) -> None:
            for game in range(len(states)):
                write_state(states[game], out[game])

        @entry_point
        def observe_seats(states: Array, games: Array, seats: Array, out: Array) -> None:
            for index, game in enumerate(games):
                write_observation(states[game], seats[index], out[index])

        @entry_point
        def sample(legal: Array, key: Array, actions: Array) -> None:
            actors = actions.shape[1]
            for game in range(len(actions)):
                for actor in range(actors):
                    slot = game * actors + actor
                    actions[game, actor] = random_legal(legal[game, actor], key[0], slot)

        self.deal_games, self.resample = deal_games, resample
        self.observe_one, self.step_one = observe_one, step_one
        self.write_scores, self.write_states = write_scores, write_states
        self.observe_seats, self.sample = observe_seats, sample
        self.step_many = step_kernel(title, rules, Table(actors=0 if simultaneous else 1))
