"""The kernel that plays each game on to its learner's next turn, with compiled policies inside."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rainbow_envs.core.kernels import Rules, allows, legal_finder, starter, write_mask
from rainbow_envs.core.record import PLAYING, TERMINATED, TRUNCATED, Array, State
from rainbow_envs.core.rng import next_seed
from rainbow_envs.jit import threads
from rainbow_envs.jit.compiling import compiled, inlined, kernel

Choose = Callable[[Array, Array, int], int]  # (observation, mask, number of players) -> action

#: An order is the learner's action, or one of these.
STAND, GO_ON, BEGIN, DEAL = -1, -2, -3, -4  # BEGIN takes up a game that is dealt already
UNCHOSEN = -1

_LEARNER_FIELDS = [
    ("reward", "f4"),  # everything since its action, other seats' turns included
    ("terminated", "?"),
    ("truncated", "?"),
    ("score", "i8"),
    ("seat", "i8"),
    ("order", "i8"),
    ("is_waiting", "?"),  # for the caller to ask a policy, and call again
    ("owed", "f4"),  # what comes before its first turn is paid with that turn
    ("has_played", "?"),
]
#: The learner of one game. The Gymnasium env reads the first five fields by their places.
LEARNER = np.dtype((np.record, np.dtype(_LEARNER_FIELDS, align=True)))


class Others(NamedTuple):
    """The other seats. A *plain* table is one with no history and no padding."""

    chosen: Array  # [game, actor]: the caller's choices, which the kernel uses up
    observation: Array  # [game, actor]: written wherever the caller must choose
    action_mask: Array
    seating: Array  # [game, seat]: a policy of the pool
    chooser_of: Array  # [policy]: its place among the kernel's choosers
    plain_size: int  # of a plain table's observation
    from_plain: Array  # this table's number for each action of a plain one


@inlined
def _forget(chosen: Array) -> None:
    for actor in range(len(chosen)):
        chosen[actor] = UNCHOSEN


@inlined
def _nobody(index: int, seen: Array, mask: Array, players: int) -> int:
    return UNCHOSEN


def _one_of(choosers: tuple[Choose, ...]) -> Callable[[int, Array, Array, int], int]:
    """`choosers[index](...)`, which compiled code cannot say of functions."""
    if not choosers:
        return _nobody
    first, rest = choosers[0], _one_of(choosers[1:])

    @inlined
    def choose(index: int, seen: Array, mask: Array, players: int) -> int:
        return rest(index - 1, seen, mask, players) if index else first(seen, mask, players)

    return choose


@cache
def kernel_for(
    title: str, rules: Rules, choosers: tuple[Choose, ...], is_observing: bool
) -> Callable[..., None]:
    """With no `choosers`, it stops at each turn of another seat, for the caller to choose.

    Unless it `is_observing`, the choosers are given only their masks, which is quicker.
    """
    start, find_seats_legal = starter(rules.deal), legal_finder(rules.write_legal)
    apply_actions = rules.apply_actions
    last_reward, true_score = rules.last_reward, rules.true_score
    write_observation = rules.write_observation
    choose, caller_chooses = _one_of(choosers), not choosers

    @compiled
    def find_legal(state: State, legal: Array) -> None:
        for actor in range(len(legal)):
            find_seats_legal(state, state.player + actor, legal[actor])

    @inlined
    def ask(state: State, seat: int, legal: Array, others: Others, game: int) -> int:
        """A compiled policy's action, once it is shown its own seat at a plain table."""
        seen = others.observation[game, 0, : others.plain_size]
        mask = others.action_mask[game, 0, : len(others.from_plain)]
        if is_observing:
            seats, history = state.seats, state.history
            state.seats, state.history = state.num_players, 0
            write_observation(state, seat, seen)
            state.seats, state.history = seats, history
        if state.seats == state.num_players:
            write_mask(legal, mask)
        else:
            for action in range(len(mask)):
                mask[action] = allows(legal, 8 * len(legal), int(others.from_plain[action]))
        chooser = others.chooser_of[others.seating[game, seat]]
        action = choose(chooser, seen, mask, state.num_players)
        return int(others.from_plain[action]) if 0 <= action < len(mask) else UNCHOSEN

    @inlined
    def play(state: State, learner: State, legal: Array, others: Others, game: int) -> bool:
        """Play until the learner's turn or the end. False if an actor has no legal action yet."""
        chosen = others.chosen[game]
        while state.status == PLAYING:
            if learner.order < 0 and 0 <= learner.seat - state.player < len(chosen):
                break
            for actor in range(len(chosen)):
                if state.player + actor == learner.seat:
                    chosen[actor] = learner.order
                elif not caller_chooses:
                    chosen[actor] = ask(state, state.player + actor, legal[actor], others, game)
                if not allows(legal[actor], 8 * legal.shape[1], chosen[actor]):
                    return False
            apply_actions(state, chosen)
            find_legal(state, legal)
            _forget(chosen)
            learner.owed += np.float32(last_reward(state, learner.seat))
            learner.has_played |= learner.order >= 0
            learner.order = GO_ON
        return True

    @inlined
    def show_others(state: State, learner: State, legal: Array, others: Others, game: int) -> None:
        for actor in range(len(legal)):
            if state.player + actor != learner.seat:
                write_observation(state, state.player + actor, others.observation[game, actor])
                write_mask(legal[actor], others.action_mask[game, actor])

    @inlined
    def show_learner(state: State, learner: State, legal: Array, seen: Array, mask: Array) -> None:
        write_observation(state, learner.seat, seen)
        write_mask(legal[learner.seat if len(legal) > 1 else 0], mask)
        learner.terminated = state.status == TERMINATED
        learner.truncated = state.status == TRUNCATED
        learner.score = true_score(state, learner.seat)
        if learner.has_played:
            learner.reward, learner.owed = learner.owed, 0.0

    @kernel(title)
    def play_on(
        member: int,
        board: Array,
        bell: Array,
        states: Array,
        blank: Array,
        legal: Array,
        learners: Array,
        observation: Array,
        mask: Array,
        idle_action: int,
        others: Others,
    ) -> None:
        """Carry out each learner's order and write what it then sees, as one of a team."""
        ticket = threads.clock_in(member, board, bell)
        for index in range(threads.num_chunks(board)):
            first, stop = threads.claim(member, board, index)
            for game in range(first, stop):
                state, learner = states[game], learners[game]
                if learner.order == STAND:
                    continue
                if learner.order == DEAL:
                    start(states, game, blank, next_seed(state.seed))
                if learner.order <= BEGIN:
                    learner.reward, learner.owed, learner.has_played = 0.0, 0.0, False
                    _forget(others.chosen[game])
                    find_legal(state, legal[game])
                learner.is_waiting = not play(state, learner, legal[game], others, game)
                learner.order = GO_ON if learner.is_waiting else STAND
                if caller_chooses or learner.is_waiting:
                    show_others(state, learner, legal[game], others, game)
                if not learner.is_waiting:
                    show_learner(state, learner, legal[game], observation[game], mask[game])
                    mask[game, idle_action] |= state.status != PLAYING
            threads.report(board, stop - first)
        threads.clock_out(member, board, bell, ticket)

    return play_on
