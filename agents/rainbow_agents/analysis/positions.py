"""A seat's position as a policy meets it, and batches made of many."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.policies.text import TextPolicy
from rainbow_agents.policies.translation import policies_in
from rainbow_envs.core.batch import Batch, Step, copy_records, records_of
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.replay import Replay
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Policy, SeatedPolicy
from rainbow_envs.seating.tables import Tables

Game = BaseGame[Any, Any]


class Position(NamedTuple):
    game: Game
    seat: int
    memory: Array | float = 0  # the policy's, in that seat


class Rows(NamedTuple):
    """Positions as arrays."""

    states: Array
    seats: Array
    memory: Array
    seeds: Array  # for its guesses at the hidden cards

    def take(self, rows: Array | slice) -> "Rows":
        return Rows(*(array[rows] for array in self))


def tables_of(
    spec: GameSpec, options: BaseOptions, policies: Sequence[Policy], size: int
) -> Tables:
    return Tables(Batch(spec.id, size, seed=0, auto_reset=False, **options.to_dict()), policies)


def set_up(tables: Tables, rows: Rows) -> Step:
    """Put the rows into the batch. Every seat of the first policy starts with that row's memory:
    another seat's own would tell of its hidden cards.
    """
    tables.batch.reset(0)
    records, logs_moves = records_of(tables.batch), records_of(tables.batch)["logs_moves"][0]
    copy_records(rows.states, records)
    records["logs_moves"] = logs_moves
    memory = tables.seated[0].memory
    memory[:] = rows.memory[:, None, : memory.shape[2]]
    return tables.batch.observe()


def asked(batch: Batch, step: Step, games: Array, seats: Array) -> tuple[Any, ...]:
    """The arguments of `SeatedPolicy.act` and `assess`, for seats that are to move."""
    actors = seats - step.player[games]
    arrays = step.observation, step.action_mask
    seen, masks = (each.reshape(batch.num_envs, -1, each.shape[-1]) for each in arrays)
    return batch, games, seats, seen[games, actors], masks[games, actors]


def resample(spec: GameSpec, states: Array, seats: Array, seeds: Array) -> None:
    for seat in np.unique(seats).tolist():
        own = states[rows := seats == seat]
        spec.kernels.resample(own, seat, seeds[rows].astype(np.uint64))
        states[rows] = own


def fair_rows(policy: Policy, positions: Sequence[Position], seed: int) -> Rows:
    """The positions with the hidden cards dealt anew, so that nothing after this can read them.

    Each row's seed follows from its seat's view, so that one `seed` serves a whole game.
    """
    spec, options = positions[0].game.spec, positions[0].game.options
    tables = tables_of(spec, options, [policy], len(positions))
    tables.batch.reset(positions=[position.game for position in positions])
    states, seats = records_of(tables.batch), np.array([position.seat for position in positions])
    views = (repr(game.view(seat)) for game, seat, _ in positions)
    seeds = np.array([derive_seed("analysis", seed, view) for view in views], np.uint64)
    if not getattr(policy, "cheats", False):
        resample(spec, states, seats, seeds)
    memory = tables.seated[0].memory[:, 0]
    for row, position in enumerate(positions):
        memory[row] = position.memory
    return Rows(states, seats, memory, seeds)


def positions_along(policy: Policy, replay: Replay, seed: int) -> list[dict[int, Position]]:
    """By acting seat, before each move and after the last. The policy watches, and so remembers."""
    start = replay.start
    tables = tables_of(start.spec, start.options, [policy], 1)
    batch, seated = tables.batch, tables.seated[0]
    if start.is_over:
        return [{}]
    step, found = batch.reset(positions=[start]), []
    seated.seed(derive_seed("watching", seed))
    for move in [*replay.moves, None]:
        game = batch.game(0)
        found.append({s: Position(game, s, seated.memory[0, s].copy()) for s in game.actors})
        for actions in [] if move is None else game.actions_for(move):
            if _remembers(seated):
                games, seats = np.zeros(len(actions), np.int64), np.array(game.actors)
                differs = seated.act(*asked(batch, step, games, seats)) != actions
                if not start.spec.simultaneous:
                    seated.drop_plans(games[differs], seats[differs])
            step = batch.step(np.reshape(actions, batch.action_shape))
    return found


def _remembers(seated: SeatedPolicy) -> bool:
    """A language model keeps nothing from move to move, and is costly to ask."""
    members = policies_in(seated.policy)
    return bool(seated.memory.size) and not any(isinstance(each, TextPolicy) for each in members)
