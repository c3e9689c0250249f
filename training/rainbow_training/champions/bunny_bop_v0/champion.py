"""Teaching the Bunny Bop champion's network who wins, from games of the ladder's other players."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from rainbow_agents.bunny_bop.v0.rivals import STYLE_NAMES
from rainbow_agents.bunny_bop.win_chances import V0_FACTS
from rainbow_agents.loading import ladder, load_policy
from rainbow_envs.bunny_bop.game import SPEC
from rainbow_envs.core.batch import Batch, records_of
from rainbow_envs.core.record import Array
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.seating.tables import Tables
from rainbow_training.champions.bunny_bop_judge import JudgeNet, facts_of, log_chances
from rainbow_training.champions.fitting import descend, seeded
from rainbow_training.champions.job import Job, value_network_of

#: Options, and their share of the games.
TABLES: tuple[tuple[dict[str, Any], float], ...] = (
    ({"num_players": 2}, 0.12),
    ({"num_players": 2, "wild_cards": True}, 0.03),
    ({"num_players": 3}, 0.06),
    ({"num_players": 4}, 0.6),
    ({"num_players": 4, "wild_cards": True}, 0.06),
    ({"num_players": 4, "cards_per_color": 8}, 0.02),
    ({"num_players": 6}, 0.06),
    ({"num_players": 8}, 0.05),
)
#: Each game draws a row, and then each seat's player from `STYLE_NAMES` with its chances.
MIXES = np.array([[0, 0.02, 0.98], [0, 0.02, 0.98], [0.3, 0.45, 0.25]])
GAMES_AT_ONCE = 2048
SAMPLE_TICKS = 5
FROZEN_TICKS = 40  # without a card played, after which nobody is taken to win
EPOCHS = 12
BATCH_SIZE = 1024
LEARNING_RATE = 0.004
DECAY = 0.7  # the lambda of TD(lambda)


class Moment(NamedTuple):
    """The games of one batch that were still going at one time."""

    games: Array
    facts: torch.Tensor  # [game, seat, fact]


class Record(NamedTuple):
    moments: list[Moment]
    wins: Array  # [game, seat]


def _draw_styles(styles: int, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    mixes = MIXES if styles == len(STYLE_NAMES) else MIXES[-1:, :styles]
    limits = (mixes / mixes.sum(axis=1, keepdims=True)).cumsum(axis=1)[:, :-1]
    drawn = limits[rng.integers(len(mixes), size=shape[0])]
    return np.asarray((rng.random(shape)[..., None] >= drawn[:, None]).sum(axis=-1))


def record_games(options: dict[str, Any], games: int, seed: int) -> Record:
    batch = Batch(SPEC.id, games, seed=seed, auto_reset=False, **options)
    names = [name for name in STYLE_NAMES if name in ladder(batch.spec, options["num_players"])]
    tables = Tables(batch, [load_policy(name, SPEC.id, **options) for name in names])
    styles = _draw_styles(len(names), tables.seating.shape, np.random.default_rng(seed))
    tables.seating[:] = styles

    step, moments, quiet, tick = batch.reset(), [], np.zeros(games, int), 0
    while (going := ~(step.terminated | step.truncated) & (quiet < FROZEN_TICKS)).any():
        if tick % SAMPLE_TICKS == 0:
            facts = facts_of(records_of(batch)[going], styles[going])[..., : V0_FACTS.size]
            moments.append(Moment(np.flatnonzero(going), torch.tensor(facts)))
        step, tick = batch.step(tables.choose(step, going), where=going), tick + 1
        quiet = np.where(going & (records_of(batch)["shed"] != 0), 0, quiet + 1)
    return Record(moments, batch.scores.astype(np.float32))


@torch.no_grad()
def _targets(net: JudgeNet, record: Record, decay: float) -> torch.Tensor:
    """The lambda-return of each moment, which varies far less than who won."""
    later = torch.from_numpy(np.column_stack([record.wins, 1 - record.wins.sum(axis=1)]))
    targets = []
    for games, facts in reversed(record.moments):
        targets.append(later[games])
        later[games] = decay * later[games] + (1 - decay) * log_chances(net.scores(facts)).exp()
    return torch.cat(targets[::-1])


def train_values(job: Job, games: int) -> None:
    with seeded(job.seed):
        records = [
            record_games(
                options, min(GAMES_AT_ONCE, left), derive_seed("champion", job.seed, n, left)
            )
            for n, (options, share) in enumerate(TABLES)
            for left in range(max(round(games * share), 1), 0, -GAMES_AT_ONCE)
        ]
        job.save(value_network_of(_fit(records, job.report).to_layers(), SPEC, V0_FACTS))


def _fit(records: list[Record], report: Callable[[str], None]) -> JudgeNet:
    net = JudgeNet(torch.cat([m.facts[:8].flatten(0, 1) for r in records for m in r.moments]))
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    for epoch in range(EPOCHS):
        batches = []
        for record in records:
            facts = torch.cat([moment.facts for moment in record.moments])
            targets = _targets(net, record, DECAY if epoch else 1.0)
            parts = torch.randperm(len(facts)).split(BATCH_SIZE)
            batches += [(facts[rows], targets[rows]) for rows in parts]
        total = 0.0
        for index in torch.randperm(len(batches)).tolist():
            facts, targets = batches[index]
            loss = -(log_chances(net.scores(facts)) * targets).sum() / BATCH_SIZE
            descend(optimizer, loss, LEARNING_RATE * (1 - epoch / EPOCHS) ** 2)
            total += loss.item()
        report(f"epoch {epoch + 1} of {EPOCHS}: log loss {total / len(batches):.4f}")
    return net
