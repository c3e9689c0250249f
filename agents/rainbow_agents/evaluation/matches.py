"""Playing one policy's games, in chunks that give the same result wherever they run."""

import copy
import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from rainbow_agents.evaluation.action_log import ActionLog
from rainbow_agents.policies.network import NetworkPolicy
from rainbow_agents.policies.scripted import ScriptedPolicy
from rainbow_agents.policies.text import TextPolicy
from rainbow_agents.policies.translation import policies_in
from rainbow_envs.core.batch import Batch
from rainbow_envs.core.house_rules import house_rules
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.replay import Replay
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.mixture import READS_NO_OBSERVATION, Mixture
from rainbow_envs.seating.policy import Policy, Pool, RandomPolicy
from rainbow_envs.seating.tables import Tables
from rainbow_envs.support.errors import PolicyError
from rainbow_envs.text.counts import ReplyCounts

CHUNK_GAMES = 500
SEARCH_CHUNK_GAMES = 8  # for policies that think about each game on its own
_OURS = ("rainbow_envs.", "rainbow_agents.")


class Player(NamedTuple):
    name: str
    policy: Policy


def members_of(player: Player, kinds: Any = Pool | Mixture) -> list[Player]:
    if isinstance(player.policy, kinds):
        return [Player(*member) for member in player.policy.members.items()]
    return [player]


class PolicyFailedError(PolicyError):
    """A policy failed during an evaluation.

    Args:
        message: What went wrong.
        replay: The game up to the move that it failed on. It is kept as `replay`.
    """

    def __init__(self, message: str, replay: Replay) -> None:
        super().__init__(message)
        self.replay = replay

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.replay)


@contextmanager
def saving_failures(folder: Path | None) -> Iterator[None]:
    """If a policy fails, save the game up to that move, and say where."""
    try:
        yield
    except PolicyFailedError as error:
        path = (folder or Path(tempfile.mkdtemp(prefix="rainbow-"))) / "failure.jsonl"
        error.replay.save(path)
        raise PolicyError(f"{error}. The game up to that move is in {path}") from error


@dataclass(frozen=True)
class Match:
    """`player` in every seat, or in one seat among `others` and then in each seat of each deal.

    If `others` is a pool or a mixture, the deal decides who sits at each distance from `player`.
    """

    spec: GameSpec
    options: BaseOptions
    player: Player
    others: Player | None
    games: int
    deals: str  # names the series of deals: equal names give equal deals
    keep_replays: bool = False
    rotate: bool = True  # if false, each deal is played once, and the seat moves on with the deal
    caveats: tuple[str, ...] = ()  # that its result must carry

    @property
    def rotations(self) -> int:
        return self.options.num_players if self.others and self.rotate else 1

    @property
    def players(self) -> list[Player]:
        return [self.player, *(members_of(self.others) if self.others else [])]

    @property
    def title(self) -> str:
        return self.player.name + (f" against {self.others.name}" if self.others else "")

    @property
    def house_rules(self) -> dict[str, str]:
        return house_rules(self.spec, self.options)

    @cached_property
    def users_code(self) -> set[int]:
        """The ids of what the user wrote, which may rely on more than its pickle holds."""
        policies = [player.policy for player in self.players]
        theirs = {id(each) for each in policies if _runs_users_code(each)}
        return theirs | {id(self.spec)} if self.house_rules else theirs

    @cached_property
    def suits_threads(self) -> bool:
        """Whether most of its work is in kernels that release the GIL, and none is in BLAS."""
        others = [each for _, policy in self.players[1:] for each in policies_in(policy)]
        rest = [each for each in others if not isinstance(each, ScriptedPolicy | RandomPolicy)]
        return not self.users_code and all(
            type(each) is NetworkPolicy and each.network.is_sparse_throughout
            for each in (*policies_in(self.player.policy), *rest)
        )

    def seating(self, deal: int, seat: int) -> Array:
        """Which of `players` sits in each seat, with the measured one in `seat`."""
        others = range(1, self.options.num_players)
        draws = np.array([derive_seed("pool", self.deals, deal, each) for each in others])
        if self.others and isinstance(self.others.policy, Mixture):
            edges = np.cumsum(list(self.others.policy.weights.values()))[:-1]
            members = edges.searchsorted(draws % 2**53 / 2**53, side="right")
        else:
            members = draws % (len(self.players) - 1)
        return np.roll([0, *1 + members], seat)

    def chunks(self) -> list[range]:
        thinks = any(
            getattr(policy, trait, False)
            for player in self.players
            for policy in (player.policy, *policies_in(player.policy))
            for trait in READS_NO_OBSERVATION
        )
        size = SEARCH_CHUNK_GAMES if thinks else CHUNK_GAMES
        return [range(first, min(first + size, self.games)) for first in range(0, self.games, size)]


def _runs_users_code(policy: Policy) -> bool:
    return any(
        isinstance(each, TextPolicy) or not type(each).__module__.startswith(_OURS)
        for each in policies_in(policy)
    )


class Outcome(NamedTuple):
    """One entry a game, for the measured seat."""

    scores: Array
    truncated: Array
    drawn: Array
    seconds: float  # of the measured policy's thinking
    decisions: int
    best: Replay | None
    worst: Replay | None
    checksum: int = 0  # of a chunk's actions, to tell whether two copies of a policy play alike
    replies: tuple[ReplyCounts, ...] = ()  # for each of the match's players


def play_chunk(match: Match, chunk: range) -> Outcome:
    # One thread keeps a network's rounding the same in every process.
    with threadpool_limits(1):
        return play_in_any_thread(match, chunk)


def play_in_any_thread(match: Match, chunk: range) -> Outcome:
    """Without the limit on BLAS's threads, which is the whole process's to set and to undo."""
    with closing(ActionLog(match.spec.num_actors(match.options))) as log:
        return _Chunk(match, chunk, log).play()


def _counting_anew(policy: Policy) -> Policy:
    """A chunk counts replies in a copy, as it would in a worker, and apart for each side."""
    if isinstance(policy, TextPolicy):
        policy = copy.copy(policy)
        policy.replies = ReplyCounts()
    return policy.loaded(_counting_anew) if isinstance(policy, Mixture) else policy


def _replies_of(policy: Policy) -> ReplyCounts:
    if isinstance(policy, Mixture):
        return sum(map(_replies_of, policy.members.values()), ReplyCounts())
    return policy.replies if isinstance(policy, TextPolicy) else ReplyCounts()


class _Chunk:
    """Some of a match's games, one a row."""

    def __init__(self, match: Match, chunk: range, log: ActionLog) -> None:
        self.match, self.log = match, log
        self.rows = np.arange(len(chunk))
        self.deals = np.array(chunk) // match.rotations
        self.seats = np.array(chunk) % match.options.num_players  # the measured player's
        self.seeds = [derive_seed("deal", match.deals, deal) for deal in self.deals]
        self.seating = np.full((len(chunk), match.options.num_players), len(match.players) - 1)
        self.seating[self.rows, self.seats] = 0
        if len(match.players) > 2:
            self.seating[:] = list(map(match.seating, self.deals.tolist(), self.seats.tolist()))

        batch = Batch(match.spec.id, len(chunk), auto_reset=False, **match.options.to_dict())
        self.policies = [_counting_anew(player.policy) for player in match.players]
        self.tables = Tables(batch, self.policies)
        self.tables.seating[:] = self.seating
        self.tables.seed(derive_seed("policies", match.deals, chunk.start))

    def play(self) -> Outcome:
        all_scores, truncated = self._play_out()
        scores = all_scores[self.rows, self.seats]
        drawn = ~truncated & ~all_scores.any(axis=1) & (not self.match.spec.cooperative)
        best, worst = (
            self._replay(int(row)) if self.match.keep_replays else None
            for row in (scores.argmax(), scores.argmin())
        )
        thinking = float(self.tables.seconds[0]), int(self.tables.decisions[0])
        checksum, replies = self.log.checksum, tuple(map(_replies_of, self.policies))
        return Outcome(scores, truncated, drawn, *thinking, best, worst, checksum, replies)

    def _play_out(self) -> tuple[Array, Array]:
        """Every seat's score in each game, and which games were truncated."""
        tables, live = self.tables, self.rows  # `live` are the rows still in the batch
        scores, truncated = np.zeros(self.seating.shape, np.int8), np.zeros(len(live), bool)
        step = tables.batch.reset(self.seeds)
        self.log.keep_only(live)
        while True:
            playing = ~(step.terminated | step.truncated)
            if playing.sum() <= len(live) // 8:  # so that a few long games carry no dead weight
                scores[live], truncated[live] = tables.batch.scores, step.truncated
                if not playing.any():
                    return scores, truncated
                step, live, playing = tables.keep_only(playing), live[playing], playing[playing]
                self.log.keep_only(live)
            try:
                actions = tables.choose(step, playing)
            except PolicyError as error:
                row = int(live[error.game or 0])
                where = f"{self.match.title}, deal {self.deals[row]} (seed {self.seeds[row]})"
                raise PolicyFailedError(f"{where}: {error}", self._replay(row)) from error
            self.log.append(actions)
            step = tables.batch.step(actions.reshape(tables.batch.action_shape))

    def _replay(self, row: int) -> Replay:
        match = self.match
        names = [match.players[index].name for index in self.seating[row]]
        notes = {"players": names, "deal": int(self.deals[row]), "picked_from": match.games}
        game = match.spec.game_type(seed=self.seeds[row], **match.options.to_dict())
        replay = Replay(game.clone(), notes=notes)
        for actions in self.log.of(row):
            if game.is_over:
                break
            game.step(actions)
            if not game.is_mid_move:
                replay.moves.append(game.last_move)
        return replay


def merge_outcomes(outcomes: Iterable[Outcome]) -> Outcome:
    """One outcome from a match's chunks. Only two replays are held at any time."""
    parts: list[Outcome] = []
    highest, lowest = -math.inf, math.inf
    best = worst = None
    for outcome in outcomes:
        if outcome.scores.max() > highest:
            highest, best = outcome.scores.max(), outcome.best
        if outcome.scores.min() < lowest:
            lowest, worst = outcome.scores.min(), outcome.worst
        parts.append(outcome._replace(best=None, worst=None))
    return Outcome(
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.truncated for part in parts]),
        np.concatenate([part.drawn for part in parts]),
        sum(part.seconds for part in parts),
        sum(part.decisions for part in parts),
        best,
        worst,
        replies=tuple(
            sum(side, ReplyCounts()) for side in zip(*(part.replies for part in parts), strict=True)
        ),
    )
