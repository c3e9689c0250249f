"""`analyze` and `choose`: a policy's view of a position, in whole moves."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from rainbow_agents.analysis.critic import Others
from rainbow_agents.analysis.moves import Analyst, Candidate, legal_moves, mixed
from rainbow_agents.analysis.positions import (
    Game,
    Position,
    asked,
    fair_rows,
    positions_along,
    set_up,
    tables_of,
)
from rainbow_agents.loading import DEFAULT_RIVAL, load_policy
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.replay import Replay
from rainbow_envs.core.rng import MAX_SEED, derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.mixture import Mixture, name_of
from rainbow_envs.seating.policy import Policy, Pool, resolve_policy
from rainbow_envs.support.checks import items, shown, whole_number
from rainbow_envs.support.errors import InputError

Source = Game | Replay
SELF_PLAY = "self"


def analyze(policy: Any, game: Any, seat: Any = None, seed: int = 0, *, against: Any = None) -> Any:
    """What a policy thinks of each whole move: a list of `Candidate`s, best first.

    A script gives its one move, a network probabilities and values, and a search its visits too. A
    value is the expected final score: rainbows, or the chance to win. Only what the seat may know
    is used, unless the policy cheats.

    Args:
        policy: A policy, or any name that `load_policy` knows.
        game: A `Game`, or a `Replay`, which the policy watches up to its last position and so
            remembers. A list of them gives a list of analyses, and is quicker than a loop.
        seat: The seat to move, or one for each game. It is needed where all seats move at once.
        seed: Seeds the guesses at the hidden cards, and the policy.
        against: Who a network's values assume in the other seats: a policy, or "self". As in
            `evaluate`, the default is itself in a cooperative game, and otherwise `greedy`.
    """
    seed = whole_number(seed, "seed", 0, MAX_SEED)

    def at_table(sources: list[Source], seats: list[Any]) -> list[Any]:
        spec, options = _table_of(sources[0])
        if spec.simultaneous and None in seats:
            raise InputError(f"all seats of {spec.title} move at once; say which, as in seat=0")
        panel = Panel(policy, spec, options, against)
        return panel.analyze(lambda member: _positions(member, sources, seats, seed), seed)

    return _by_table(game, seat, at_table)


def choose(policy: Any, game: Any, seat: Any = None, seed: int = 0) -> Any:
    """The whole move that a policy plays, for `game.play`. The game is not changed.

    Args:
        policy: A policy, or any name that `load_policy` knows.
        game: A `Game`, or a `Replay`, which the policy watches up to its last position and so
            remembers. A list of them gives a list of moves, from one call of the policy a step.
        seat: The seat to move, or one for each game. Where all seats move at once, `None` gives a
            list with every seat's move.
        seed: Seeds the guesses at the hidden cards, and the policy.
    """
    seed = whole_number(seed, "seed", 0, MAX_SEED)

    def at_table(sources: list[Source], seats: list[Any]) -> list[Any]:
        spec, options = _table_of(sources[0])
        loaded = one_policy(policy, spec, options)
        moves = iter(_moves(loaded, _positions(loaded, sources, seats, seed), seed))
        return [
            [next(moves) for _ in range(options.num_players)]
            if spec.simultaneous and own is None
            else next(moves)
            for own in seats
        ]

    return _by_table(game, seat, at_table)


class Panel:
    """A policy's analyst, or one for each member of a mixture."""

    def __init__(
        self, policy: Any, spec: GameSpec, options: BaseOptions, against: Any = None
    ) -> None:
        self.name, self.policy = name_of(policy), one_policy(policy, spec, options)
        self._insists = against is not None and not _is_self(against)
        others, members, self.weights = _others(against, spec, options), [self.policy], [1.0]
        if isinstance(self.policy, Mixture):
            members, self.weights = [*self.policy.members.values()], [*self.policy.weights.values()]
        self.analysts = [Analyst(member, others, spec, options) for member in members]

    def analyze(
        self, positions_for: Callable[[Policy], Sequence[Position]], seed: int = 0
    ) -> list[list[Candidate]]:
        found = [each.analyze(positions_for(each.policy), seed) for each in self.analysts]
        if self._insists and not any(each.used_critic for each in self.analysts):
            raise InputError(
                f"against is for a network's values, and {self.name} has no critic; leave it out"
            )
        if len(found) == 1:
            return found[0]
        return [mixed(analyses, self.weights) for analyses in zip(*found, strict=True)]


def one_policy(policy: Any, spec: GameSpec, options: BaseOptions) -> Policy:
    if isinstance(policy, str | os.PathLike):
        policy = load_policy(policy, spec.id, **options.to_dict())
    if isinstance(loaded := resolve_policy(policy, spec, options), Pool):
        raise loaded.refusal()
    return loaded


def _is_self(against: object) -> bool:
    return isinstance(against, str) and against == SELF_PLAY


def _others(against: Any, spec: GameSpec, options: BaseOptions) -> Others | None:
    if _is_self(against) or (against is None and spec.cooperative):
        return None
    against = DEFAULT_RIVAL if against is None else against
    if isinstance(against, str | os.PathLike):  # a pool's members are then drawn evenly
        return Others(resolve_policy({against: 1}, spec, options), os.fspath(against))
    return Others(one_policy(against, spec, options), _Identity(against))


class _Identity:
    """Any object as a key. It keeps the object, so that no other can take its `id`."""

    def __init__(self, held: object) -> None:
        self._held = held

    def __hash__(self) -> int:
        return id(self._held)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other._held is self._held


def _by_table(
    game: Any, seat: Any, at_table: Callable[[list[Source], list[Any]], list[Any]]
) -> Any:
    """The answer for one game, or for each of a list, whose options may differ."""
    is_one = isinstance(game, BaseGame | Replay)
    sources = list(game) if isinstance(game, list | tuple) else [game]
    for source in sources:
        if not isinstance(source, BaseGame | Replay):
            raise InputError(
                f"game must be a Game, such as env.game, a Replay, or a list, not {shown(source)}"
            )
    has_many = not is_one and isinstance(seat, Iterable) and not isinstance(seat, str)
    seats = items(seat, "seat", len(sources), len(sources)) if has_many else [seat] * len(sources)
    groups: dict[object, list[int]] = {}
    for index, source in enumerate(sources):
        groups.setdefault(_table_of(source), []).append(index)
    answers: dict[int, Any] = {}
    for own in groups.values():
        answers |= zip(
            own, at_table([sources[n] for n in own], [seats[n] for n in own]), strict=True
        )
    return answers[0] if is_one else [answers[index] for index in range(len(sources))]


def _table_of(source: Source) -> tuple[GameSpec, BaseOptions]:
    game = source.start if isinstance(source, Replay) else source
    return game.spec, game.options


def _positions(
    policy: Policy, sources: list[Source], seats: list[Any], seed: int
) -> list[Position]:
    """With no seat, one for each that is to move."""
    found: list[Position] = []
    for source, seat in zip(sources, seats, strict=True):
        if isinstance(source, Replay):
            to_move = positions_along(policy, source, seed)[-1]
        else:
            to_move = {actor: Position(source, actor) for actor in source.actors}
        if not to_move:
            raise InputError("the game is over, so there is no move to choose")
        if seat is None:
            found += to_move.values()
        elif whole_number(seat, "seat", 0, _table_of(source)[1].num_players - 1) in to_move:
            found.append(to_move[seat])
        else:
            raise InputError(f"seat {seat} is not to move: it is the turn of seat {min(to_move)}")
    return found


def _moves(policy: Policy, positions: list[Position], seed: int) -> list[Any]:
    spec, options = _table_of(positions[0].game)
    rows, tables = (
        fair_rows(policy, positions, seed),
        tables_of(spec, options, [policy], len(positions)),
    )
    batch, seated, games = tables.batch, tables.seated[0], np.arange(len(positions))
    seated.seed(derive_seed("policy", *rows.seeds.tolist()))
    step = set_up(tables, rows)
    names: dict[int, str] = {}
    while len(games):
        actions = np.zeros(len(positions), np.int64)
        actions[games] = seated.act(*asked(batch, step, games, rows.seats[games]))
        if spec.simultaneous:
            return [batch.encoding.action_names[action] for action in actions.tolist()]
        step = batch.step(actions, where=np.isin(np.arange(len(positions)), games))
        after = {index: batch.game(index) for index in games.tolist()}
        names |= {index: game.last_move for index, game in after.items()}
        games = games[[game.is_mid_move for game in after.values()]]
    return [
        next(move for move in legal_moves(game, seat) if str(move) == names[index])
        for index, (game, seat, _) in enumerate(positions)
    ]
