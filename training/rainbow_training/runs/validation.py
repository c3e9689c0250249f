"""A run's true score: on held-out deals, at its own tables, among its own partners or rivals."""

import math
from typing import Any

from rainbow_agents.evaluation.evaluate import evaluate, matches_of, results_of
from rainbow_agents.evaluation.matches import Match, Player
from rainbow_agents.evaluation.runners import LocalRunner
from rainbow_agents.networks.weights import Network
from rainbow_agents.policies.network import NetworkPolicy
from rainbow_agents.reports.tables import summary_tables
from rainbow_agents.reports.terminal import print_tables
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Policy
from rainbow_training.runs.checkpoint import RunState
from rainbow_training.runs.config import Config
from rainbow_training.runs.evaluation_log import Row
from rainbow_training.runs.participants import GameGroup, Participants


def examine(network: Network, config: Config, participants: Participants, state: RunState) -> Row:
    """Each table and each of `others` counts as much as it does in training."""
    players = [Player("the learner", NetworkPolicy(network))]
    matches: list[Match] = []
    shares = []
    for table in participants.tables:
        for against, share in _examiners(table, config, state):
            shares.append(share * table.num_envs / config.num_envs)
            games = math.ceil(shares[-1] * config.evaluation_games)
            deals = f"{state.held_out} {len(matches)}" if matches else state.held_out
            matches += matches_of(config.spec, table.options, players, against, games, deals)
    found = list(zip(shares, results_of(matches, LocalRunner(1), progress=False), strict=True))
    score = sum(share * result.mean for share, result in found)
    # The matches have their own deals, so their errors are independent.
    below, above = (
        math.hypot(*(share * (result.ci95[end] - result.mean) for share, result in found))
        for end in range(2)
    )
    truncated = sum(share * result.truncations / result.games for share, result in found)
    return {"score": score, "low": score - below, "high": score + above, "truncated": truncated}


def _examiners(
    table: GameGroup, config: Config, state: RunState
) -> list[tuple[Policy | None, float]]:
    """`None` is self-play in a cooperative game, and `greedy` in a race."""
    if table.examiners and state.meets_pool:
        return list(table.examiners)
    return [(table.examiners[0][0] if table.examiners and config.spec.cooperative else None, 1)]


def print_closing_table(
    spec: GameSpec, options: BaseOptions, policies: Any, against: Any, games: int
) -> None:
    """`policies` and `against` are as for `evaluate`, so the other seats draw from a whole pool."""
    results = evaluate(
        spec.id, policies, against=against or None, games=games, progress=True, **options.to_dict()
    )
    print_tables(summary_tables(spec, options.num_players, results)[:1])
