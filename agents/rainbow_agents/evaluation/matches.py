"""Playing one policy's games, in chunks that give the same result wherever they run."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from rainbow_envs.core.batch import Batch
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.replay import Replay
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Policy
from rainbow_envs.seating.tables import Tables
from rainbow_envs.support.errors import PolicyError

CHUNK_GAMES = 500
SEARCH_CHUNK_GAMES = 8  # for policies that think about each game on its own


class Player(NamedTuple):
    name: str
    policy: Policy


class PolicyFailedError(PolicyError):
    """A policy failed during an evaluation. `replay` leads up to the move that it failed on."""

    def __init__(self, message: str, replay: Replay) -> None:
        super().__init__(message)
        self.replay = replay

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.replay)


@dataclass(frozen=True)
class Match:
    """`player` in every seat, or in one seat among `others` and then in each seat of each deal."""

    spec: GameSpec
    options: BaseOptions
    player: Player
    others: Player | None
    games: int
    deals: str  # names the series of deals: equal names give equal deals
    keep_replays: bool = False
    rotate: bool = True  # if false, each deal is played once, and the seat moves on with the deal

    @property
    def rotations(self) -> int:
        return self.options.num_players if self.others and self.rotate else 1

    @property
    def players(self) -> list[Player]:
        return [self.player] if self.others is None else [self.player, self.others]

    def chunks(self) -> list[range]:
        thinks = any(
            getattr(player.policy, trait, False)
            for player in self.players
            for trait in ("wants_views", "wants_games", "cheats")
        )
        size = SEARCH_CHUNK_GAMES if thinks else CHUNK_GAMES
        return [range(first, min(first + size, self.games)) for first in range(0, self.games, size)]


class Outcome(NamedTuple):
    """One entry a game, for the measured seat."""

    scores: Array
    truncated: Array
    drawn: Array
    seconds: float  # of the measured policy's thinking
    decisions: int
    best: Replay | None
    worst: Replay | None


def play_chunk(match: Match, chunk: range) -> Outcome:
    deals, seats = np.array(chunk) // match.rotations, np.array(chunk) % match.options.num_players
    rows = np.arange(len(chunk))
    batch = Batch(match.spec.id, len(chunk), auto_reset=False, **match.options.to_dict())
    seeds = [derive_seed("deal", match.deals, deal) for deal in deals]
    tables = Tables(batch, [player.policy for player in match.players])
    tables.seating[:] = len(match.players) - 1
    tables.seating[rows, seats] = 0
    tables.seed(derive_seed("policies", match.deals, chunk.start))

    seating, live = tables.seating.copy(), rows  # `live` are the rows still in the batch
    history: list[tuple[Array, Array]] = []
    all_scores, truncated = np.zeros(seating.shape, np.int8), np.zeros(len(rows), bool)

    def replay_of(row: int) -> Replay:
        names = [match.players[index].name for index in seating[row]]
        notes = {"players": names, "deal": int(deals[row]), "picked_from": match.games}
        steps = [actions[kept == row][0] for kept, actions in history if row in kept]
        return _replay(match, seeds[row], steps, notes)

    step = batch.reset(seeds)
    # One thread keeps a network's rounding the same in every process.
    with threadpool_limits(1):
        while True:
            playing = ~(step.terminated | step.truncated)
            if playing.sum() <= len(live) // 8:  # so that a few long games carry no dead weight
                all_scores[live], truncated[live] = tables.batch.scores, step.truncated
                if not playing.any():
                    break
                step, live, playing = tables.keep_only(playing), live[playing], playing[playing]
            try:
                actions = tables.choose(step, playing)
            except PolicyError as error:
                row = int(live[error.game or 0])
                names = " against ".join(player.name for player in match.players)
                where = f"{names}, deal {deals[row]} (seed {seeds[row]})"
                raise PolicyFailedError(f"{where}: {error}", replay_of(row)) from error
            history.append((live, actions.astype(np.int16)))
            step = tables.batch.step(actions.reshape(tables.batch.action_shape))

    scores = all_scores[rows, seats]
    drawn = ~truncated & ~all_scores.any(axis=1) & (not match.spec.cooperative)
    best, worst = (
        replay_of(int(row)) if match.keep_replays else None
        for row in (scores.argmax(), scores.argmin())
    )
    thinking = float(tables.seconds[0]), int(tables.decisions[0])
    return Outcome(scores, truncated, drawn, *thinking, best, worst)


def _replay(match: Match, seed: int, steps: list[Array], notes: dict[str, Any]) -> Replay:
    game = match.spec.game_type(seed=seed, **match.options.to_dict())
    replay = Replay(game.clone(), notes=notes)
    for actions in steps:
        if game.is_over:
            break
        game.step(actions.tolist())
        if not game.is_mid_move:
            replay.moves.append(game.last_move)
    return replay


def joined(parts: list[Outcome]) -> Outcome:
    return Outcome(
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.truncated for part in parts]),
        np.concatenate([part.drawn for part in parts]),
        sum(part.seconds for part in parts),
        sum(part.decisions for part in parts),
        max(parts, key=lambda part: part.scores.max()).best,
        min(parts, key=lambda part: part.scores.min()).worst,
    )
