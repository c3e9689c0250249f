"""Evaluating policies, alone or each with each."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from rainbow_agents.evaluation.matches import Match, Player, members_of
from rainbow_agents.evaluation.ratings import rated
from rainbow_agents.evaluation.results import Result, add_differences, result_of
from rainbow_agents.evaluation.runners import Runner, play_matches, runner_or_workers
from rainbow_agents.loading import DEFAULT_RIVAL, label, load_policy, names_in
from rainbow_agents.policies.held_out import POOLS
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.rng import MAX_SEED
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.mixture import Mixture, name_of
from rainbow_envs.seating.policy import Pool, resolve_policy
from rainbow_envs.seating.wanted import wanted_options
from rainbow_envs.support.checks import normalized, one_or_more, whole_number
from rainbow_envs.support.errors import InputError, prefix_errors

MAX_GAMES = 10_000_000


def player_from(policy: Any, spec: GameSpec, options: BaseOptions, name: str = "") -> Player:
    if isinstance(policy, str | os.PathLike):
        name, policy = name or os.fspath(policy), load_policy(policy, spec.id, **options.to_dict())
    policy = resolve_policy(policy, spec, options)
    name = name or name_of(policy)
    with prefix_errors(f"cannot use {name}"):
        wanted_options(policy, options)
    return Player(label(name, policy), policy)


def entrants_of(policies: Any, game: str | None) -> list[tuple[str, Any]]:
    """Each policy, not yet loaded, after the name to report if it was given one.

    A pattern, a folder or a pool of `game` stands for its members, and weights for one mixture.
    """
    named = [("", each) for each in one_or_more(policies)]
    if _names_policies(policies):
        named = [(str(name), each) for name, each in policies.items()]
    entrants = []
    for name, policy in named:
        members = names_in(policy, game) if isinstance(policy, str | os.PathLike) else None
        if members is None or members == [os.fspath(policy).strip()]:
            entrants.append((name, Mixture(policy) if isinstance(policy, Mapping) else policy))
        elif normalized(str(policy)) in map(normalized, POOLS):
            entrants += [("", each) for each in members]
        else:  # as a path, a run called `greedy` is not taken for the built-in
            entrants += [("", Path(each)) for each in members]
    if not entrants:
        raise InputError("name at least one policy to evaluate")
    return entrants


def _names_policies(given: Any) -> bool:
    """Whether it is a dict of policies by name, and not of weights by policy."""
    return isinstance(given, Mapping) and not any(isinstance(v, Real) for v in given.values())


def players_from(policies: Any, spec: GameSpec, options: BaseOptions) -> list[Player]:
    """From one policy or name, a list of them, or a dict of them by the names to report."""
    entrants = entrants_of(policies, spec.id)
    players = [player_from(policy, spec, options, name) for name, policy in entrants]
    return [member for player in players for member in members_of(player, Pool)]


def _others_from(against: Any, spec: GameSpec, options: BaseOptions) -> Player:
    if isinstance(against, list | tuple) and len(against) == 1:
        [against] = against  # a pool keeps its name
    if not isinstance(against, list | tuple) and not _names_policies(against):
        return player_from(against, spec, options)
    if not against:
        raise InputError("the list of policies for the other seats is empty; name at least one")
    members: dict[str, Any] = {}
    for index, (name, policy) in enumerate(players_from(against, spec, options), 1):
        members[f"{name} #{index}" if name in members else name] = policy
    return Player(name := ", ".join(members), Pool(name, members))


def matches_of(
    spec: GameSpec,
    options: BaseOptions,
    players: Sequence[Player],
    against: Any,
    games: int,
    deals: str,
) -> list[Match]:
    games = whole_number(games, "games", 1, MAX_GAMES)
    against = DEFAULT_RIVAL if against is None and not spec.cooperative else against
    others = None if against is None else _others_from(against, spec, options)
    return [Match(spec, options, player, others, games, deals) for player in players]


def results_of(matches: Sequence[Match], runner: Runner, progress: bool) -> list[Result]:
    outcomes = play_matches(matches, runner, progress)
    return [result_of(*pair) for pair in zip(matches, outcomes, strict=True)]


def rows_of_results(
    rows: Sequence[Sequence[Match]], runner: Runner, progress: bool
) -> list[list[Result]]:
    results = iter(results_of([match for row in rows for match in row], runner, progress))
    return [[next(results) for _ in row] for row in rows]


def deals_of(seed: int) -> str:
    return f"evaluation {whole_number(seed, 'seed', 0, MAX_SEED)}"


def evaluate(
    game: str,
    policies: Any,
    *,
    against: Any = None,
    games: int = 4000,
    seed: int = 0,
    workers: int | None = None,
    runner: Runner | None = None,
    progress: bool = False,
    keep_replays: bool = False,
    rotate: bool = True,
    **options: Any,
) -> list[Result]:
    """Measure each policy on the same deals, none of which training ever uses.

    Args:
        against: Who holds the other seats: a policy, or a list, pool, pattern, folder of runs or
            mixture, from which each deal draws each seat. With `None`, a policy takes every seat of
            a cooperative game, and meets `greedy` in a competitive one.
        games: The number of games for each policy.
        seed: Chooses the deals. No two seeds share one.
        keep_replays: Whether each result keeps its `best` and `worst` game.
        rotate: Whether a policy that takes one seat plays each deal from every seat, or only once.

    Returns:
        A `Result` for each policy, in the order given.
    """
    spec, runner = find_game(game), runner_or_workers(runner, workers)
    checked = spec.options_type.from_dict(options)
    players = players_from(policies, spec, checked)
    matches = matches_of(spec, checked, players, against, games, deals_of(seed))
    matches = [replace(match, keep_replays=keep_replays, rotate=rotate) for match in matches]
    results = results_of(matches, runner, progress)
    add_differences(results)
    return results


def cross_play(
    game: str,
    policies: Any,
    *,
    games: int = 4000,
    seed: int = 0,
    workers: int | None = None,
    runner: Runner | None = None,
    progress: bool = False,
    **options: Any,
) -> list[list[Result]]:
    """Measure each policy in one seat, with each policy in all the other seats.

    In a competitive game this is a round robin, and each result carries its policy's Bradley-Terry
    `rating`, which is `None` if it finished no game with another policy.

    Args:
        games: The number of games for each pair.
        seed: Chooses the deals. No two seeds share one.

    Returns:
        A matrix, whose `[i][j]` is the `Result` of policy `i` among copies of policy `j`.
    """
    spec, runner = find_game(game), runner_or_workers(runner, workers)
    checked = spec.options_type.from_dict(options)
    players = players_from(policies, spec, checked)
    rows = matches_of(spec, checked, players, None, games, deals_of(seed))
    matches = [[replace(row, others=others) for others in players] for row in rows]
    matrix = rows_of_results(matches, runner, progress)
    return matrix if spec.cooperative else rated(matrix, checked.num_players)
