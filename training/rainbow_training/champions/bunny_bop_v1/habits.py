"""Counting what known players do in each situation, for the search's first guess at a rival."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rainbow_agents.bunny_bop.v1 import SCRIPTED, TRAINING_POOL
from rainbow_agents.bunny_bop.v1.habits import NO_CHOICE, PLAY, TABLE_KINDS, choices_in, table_kind
from rainbow_agents.bunny_bop.v1.situations import (
    CHOICES,
    COLORLESS,
    DETAIL_BITS,
    SITUATIONS,
    SUPPLIED,
    THEMES,
    choice_of_place,
    write_situations,
)
from rainbow_agents.bunny_bop.win_chances import TITLE
from rainbow_agents.loading import load_policy
from rainbow_envs.bunny_bop.legality import legal_moves
from rainbow_envs.bunny_bop_v1 import SPEC
from rainbow_envs.core.batch import Batch, records_of
from rainbow_envs.core.record import MAX_PLAYERS, Array, State
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.jit.compiling import compiled, kernel
from rainbow_envs.seating.tables import Tables
from rainbow_training.champions.job import Job, value_network_of

#: Options, and their share of the games.
TABLES: tuple[tuple[dict[str, Any], float], ...] = (
    ({"num_players": 2}, 0.5),
    ({"num_players": 2, "wild_cards": True}, 0.05),
    ({"num_players": 4}, 0.4),
    ({"num_players": 6, "wild_cards": True}, 0.05),
)
_POOL = {f"training-pool/{name}": entry for name, entry in TRAINING_POOL.items()}
SCRIPTED_STYLES = [*SCRIPTED, *(name for name in _POOL if isinstance(_POOL[name], type))]
TRAINED_STYLES = [*(name for name in _POOL if name not in SCRIPTED_STYLES), "expert"]
SMOOTHING = 2.0  # choices


@compiled
def tally(state: State, seat: int, situation: int, move: int, counts: Array) -> None:
    """`counts[table kind, situation, choice]` are one style's."""
    kind = table_kind(state.num_players)
    act, place = choices_in(legal_moves(state, seat), move)
    if act != NO_CHOICE:
        counts[kind, situation, act] += 1
    if place != NO_CHOICE:
        counts[kind, choice_of_place(situation), place] += 1


@kernel(TITLE)
def _tally_all(states: Array, styles: Array, moves: Array, room: Array, counts: Array) -> None:
    for game in range(len(states)):
        write_situations(states[game], room)
        for seat in range(states[game].num_players):
            tally(states[game], seat, room[seat], moves[game, seat], counts[styles[game, seat]])


def count_choices(names: Sequence[str], games: int, seed: int) -> Array:
    """Each player's counts, from games in which they are seated at random."""
    counts = np.zeros((len(names), TABLE_KINDS, SITUATIONS.size, CHOICES))
    room = np.zeros(MAX_PLAYERS, np.int64)
    for table, (options, share) in enumerate(TABLES):
        deals, seats, draws = (derive_seed("habits", seed, table, part) for part in range(3))
        batch = Batch(
            SPEC.id, max(round(games * share), 1), seed=deals, auto_reset=False, **options
        )
        tables = Tables(batch, [load_policy(name, SPEC.id, **options) for name in names])
        tables.seed(draws)
        seating, step = tables.seating, batch.reset()
        seating[:] = np.random.default_rng(seats).integers(len(names), size=seating.shape)
        while (going := ~(step.terminated | step.truncated)).any():
            moves = tables.choose(step, going)
            _tally_all(records_of(batch)[going], seating[going], moves[going], room, counts)
            step = batch.step(moves, where=going)
    return counts


def habits_from(counts: Array) -> Array:
    """`habits[table kind, situation, style, choice]`.

    A rare situation borrows from those that differ from it only in the last details.
    """
    styles = len(counts)
    chances = np.ones((styles, TABLE_KINDS, THEMES, 1, CHOICES))
    chances[:, :, SUPPLIED:COLORLESS, :, PLAY] = 0
    chances /= chances.sum(axis=-1, keepdims=True)
    for details in range(DETAIL_BITS + 1):
        seen = counts.reshape(styles, TABLE_KINDS, THEMES, 1 << details, -1, CHOICES).sum(axis=4)
        seen += SMOOTHING * chances.repeat(2 if details else 1, axis=3)
        chances = seen / seen.sum(axis=-1, keepdims=True)
    return np.ascontiguousarray(np.moveaxis(chances.reshape(counts.shape), 0, 2), np.float32)


def train_habits(job: Job, games: int) -> None:
    """They are stored as one layer, whose input is the situation."""
    styles = [*SCRIPTED_STYLES, *TRAINED_STYLES]
    with threadpool_limits(1):  # as in an evaluation
        habits = habits_from(count_choices(styles, games, job.seed))
    chances = habits.swapaxes(0, 1).reshape(SITUATIONS.size, -1).astype(np.float16)
    layer = chances, np.zeros_like(chances[0])
    job.save(value_network_of([layer], SPEC, SITUATIONS, styles=styles, trained=TRAINED_STYLES))
