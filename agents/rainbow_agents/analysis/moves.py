"""From what a policy says of actions to a ranked list of whole moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.analysis.critic import Critic, Others
from rainbow_agents.analysis.positions import (
    Game,
    Position,
    Rows,
    asked,
    fair_rows,
    set_up,
    tables_of,
)
from rainbow_agents.policies.translation import at_table
from rainbow_envs.core.batch import records_of
from rainbow_envs.core.game import engine_of
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.assessment import Assessment, can_assess
from rainbow_envs.seating.policy import Policy

_POSITIONS_AT_ONCE = 64  # each may have hundreds of moves
_TIE = 1e-4  # between two probabilities


@dataclass(frozen=True)
class Candidate:
    """One whole move in an analysis.

    Attributes:
        move: As `Game.legal_moves` gives it.
        probability: The policy's, for the whole move. Those of an analysis sum to 1.
        value: The expected final score after it, or `None` if the policy has no estimate.
        visits: How much a search looked at it, or `None` if the policy is no search.
    """

    move: Any
    probability: float
    value: float | None = None
    visits: int | None = None


class _Ending(NamedTuple):
    """One way to complete a move: a swap has two."""

    position: int
    name: str
    probability: float
    value: float
    visits: float
    is_favorite: bool
    stage: int  # with `row`, where its last action is taken
    row: int
    action: int


class Analyst:
    """For one policy that is no mixture, at one table."""

    def __init__(
        self, policy: Policy, others: Others | None, spec: GameSpec, options: BaseOptions
    ) -> None:
        self.policy, self._spec, self._options = policy, spec, options
        # A search that ends with a network's critic names that network.
        guide = getattr(policy, "critic_of", None)
        self._network = (
            policy if guide is None else at_table(guide, spec, options, guide.label.options)
        )
        self.critic = Critic(self._network, others, spec, options)
        self.used_critic = False

    def analyze(self, positions: Sequence[Position], seed: int) -> list[list[Candidate]]:
        firsts = range(0, len(positions), _POSITIONS_AT_ONCE)
        parts = (positions[first : first + _POSITIONS_AT_ONCE] for first in firsts)
        return [found for part in parts for found in self._analyze(part, seed)]

    def values_of(self, states: Array, seats: Array, found: Assessment) -> Array:
        """The values of actions that the policy gave, as expected final scores."""
        values = found.values.astype(np.float64)
        if self._network is not self.policy and len(rows := np.isfinite(values).nonzero()[0]):
            given = np.isfinite(values)
            values[given] = self.critic.calibrated(values[given], states[rows], seats[rows])
        return np.asarray(values)

    def has_critic(self, found: Assessment) -> bool:
        return Critic.serves(self._network, found)

    def _analyze(self, positions: Sequence[Position], seed: int) -> list[list[Candidate]]:
        stages, endings, has_critic = self._expand(positions, seed)
        ways: list[dict[str, list[_Ending]]] = [{} for _ in positions]
        for ending in endings:
            ways[ending.position].setdefault(ending.name, []).append(ending)
        merged = [{name: _merged(each) for name, each in own.items()} for own in ways]
        self.used_critic |= has_critic
        for stage, rows in enumerate(stages if has_critic else []):
            open_ = [e for own in merged for e in own.values() if e.stage == stage]
            if open_ := [ending for ending in open_ if np.isnan(ending.value)]:
                places, actions = np.array([(each.row, each.action) for each in open_]).T
                values = self.critic.of_actions(rows.take(places), actions)
                for ending, value in zip(open_, values.tolist(), strict=True):
                    merged[ending.position][ending.name] = ending._replace(value=value)
        is_search = self._network is not self.policy or any(each.visits for each in endings)
        return [_ranked(*each, is_search) for each in zip(positions, merged, strict=True)]

    def _expand(
        self, positions: Sequence[Position], seed: int
    ) -> tuple[list[Rows], list[_Ending], bool]:
        """Ask the policy at the positions, and again wherever an action only begins a move."""
        stages: list[Rows] = []
        rows, endings = fair_rows(self.policy, positions, seed), []
        origin, reach = np.arange(len(positions)), np.ones(len(positions))
        is_favorite, has_critic = np.ones(len(positions), bool), False
        while len(origin):
            tables = tables_of(self._spec, self._options, [self.policy], len(origin))
            batch, seated, games = tables.batch, tables.seated[0], np.arange(len(origin))
            if not stages:
                seated.seed(derive_seed("policy", *rows.seeds.tolist()))
            arguments = asked(batch, set_up(tables, rows), games, rows.seats)
            found, masks = seated.assess(*arguments), arguments[-1]
            values = self.values_of(rows.states, rows.seats, found)
            has_critic |= self.has_critic(found)
            stages.append(rows._replace(memory=seated.memory[games, rows.seats]))

            row, action = (masks if can_assess(self.policy) else found.probabilities).nonzero()
            after, names = self._after(
                stages[-1].take(row), action, found.actions[row], batch.game(0)
            )
            origin, reach = origin[row], reach[row] * found.probabilities[row, action]
            is_favorite = is_favorite[row] & (action == _favorites(found)[row])
            columns = reach, values[row, action], found.visits[row, action], is_favorite
            described = zip(origin.tolist(), names, *(c.tolist() for c in columns), strict=True)
            endings += [
                _Ending(*each, len(stages) - 1, *place)  # type: ignore[call-arg]
                for each, *place in zip(described, row.tolist(), action.tolist(), strict=True)
                if each[1]
            ]
            goes_on = np.array([not name for name in names])
            rows, origin = after.take(goes_on), origin[goes_on]
            reach, is_favorite = reach[goes_on], is_favorite[goes_on]
        return stages, endings, has_critic

    def _after(
        self, rows: Rows, actions: Array, chosen: Array, cursor: Game
    ) -> tuple[Rows, list[str]]:
        """The rows after these actions, and the move that each completes, or else ""."""
        if self._spec.simultaneous:
            return rows, [cursor.encoding.action_names[action] for action in actions]
        tables = tables_of(self._spec, self._options, [self.policy], len(actions))
        set_up(tables, rows)
        tables.batch.step(actions)
        games, seated, differs = np.arange(len(actions)), tables.seated[0], actions != chosen
        seated.drop_plans(games[differs], rows.seats[differs])
        states, names = records_of(tables.batch), []
        for state in states:
            engine_of(cursor).states[0] = state
            names.append("" if cursor.is_mid_move else cursor.last_move)
        return rows._replace(states=states, memory=seated.memory[games, rows.seats]), names


def _favorites(found: Assessment) -> Array:
    """Each row's likeliest action. A tie goes to the one that it played."""
    played = np.take_along_axis(found.probabilities, found.actions[:, None], axis=1)[:, 0]
    is_likeliest = played >= found.probabilities.max(axis=1) - _TIE
    return np.asarray(np.where(is_likeliest, found.actions, found.probabilities.argmax(axis=1)))


def _merged(ways: list[_Ending]) -> _Ending:
    """The way that a search looked at most speaks for the move."""
    if len(ways) == 1:
        return ways[0]
    main = max(ways, key=lambda way: (way.value == way.value, way.is_favorite, way.visits))
    return main._replace(
        probability=sum(way.probability for way in ways),
        is_favorite=any(way.is_favorite for way in ways),
    )


def _ranked(position: Position, endings: dict[str, _Ending], is_search: bool) -> list[Candidate]:
    """Its first choice leads, and caps the values.

    The largest of many noisy values is mostly noise, and a policy's ranking is the better guide.
    """
    favorite = next(ending for ending in endings.values() if ending.is_favorite)
    found = [
        Candidate(
            move,
            ending.probability,
            None if np.isnan(ending.value) else min(ending.value, favorite.value),
            round(ending.visits) if is_search else None,
        )
        for move in legal_moves(position.game, position.seat)
        if (ending := endings.get(str(move)))
    ]
    leader = "" if np.isnan(favorite.value) else favorite.name
    return sorted(found, key=lambda each: (str(each.move) != leader, *_order(each)))


def _order(candidate: Candidate) -> tuple[float, float]:
    return np.inf if candidate.value is None else -candidate.value, -candidate.probability


def legal_moves(game: Any, seat: int) -> list[Any]:
    moves: list[Any] = game.legal_moves(seat) if game.spec.simultaneous else game.legal_moves()
    return moves


def mixed(analyses: Sequence[list[Candidate]], weights: Sequence[float]) -> list[Candidate]:
    """The weighted mean of several policies' analyses. A value needs one from each of them."""
    by_move = [{each.move: each for each in analysis} for analysis in analyses]
    found = []
    for move in dict.fromkeys(move for own in by_move for move in own):
        parts = [own.get(move, Candidate(move, 0.0)) for own in by_move]
        candidate = Candidate(move, float(np.dot(weights, [part.probability for part in parts])))
        values = [part.value for part in parts if part.value is not None]
        if len(values) == len(parts):
            candidate = replace(candidate, value=float(np.dot(weights, values)))
        found.append(candidate)
    return sorted(found, key=_order)
