"""The benchmark: seating policies at a suite's tables, and playing them."""

import warnings
from collections.abc import Mapping
from typing import Any

from rainbow_agents.benchmarks.definitions import SUITES, Suite
from rainbow_agents.benchmarks.tracks import SuiteTable
from rainbow_agents.evaluation.evaluate import players_from
from rainbow_agents.evaluation.results import TableResults
from rainbow_agents.evaluation.runners import Runner, runner_or_workers
from rainbow_agents.evaluation.seeds import refuse_repeated_runs
from rainbow_agents.loading import IMPORT_PATH
from rainbow_envs.core.catalog import find_game
from rainbow_envs.support.checks import one_or_more, whole_number
from rainbow_envs.support.errors import InputError


def benchmark(
    policies: Any,
    *,
    game: str | None = None,
    num_players: int | None = None,
    deals: int = 4000,
    workers: int | None = None,
    runner: Runner | None = None,
    progress: bool = False,
    suite: int = 1,
    aggregate: bool = False,
    **options: Any,
) -> list[TableResults]:
    """Play each track of a suite, at each table that the policies can play.

    Suite 1 places them on the ladder, without the searching agents unless they are named.
    Suite 2 seats them with themselves and with held-out players. With `aggregate`, they are taken
    as seeds of one method.
    """
    runner = runner_or_workers(runner, workers)
    tables = seat(find_suite(suite), policies, game, num_players, deals, aggregate, options)
    return [track for table in tables for track in table.play(runner, progress)]


def find_suite(number: int) -> Suite:
    return SUITES[whole_number(number, "suite", min(SUITES), max(SUITES))]


def seat(
    suite: Suite,
    policies: Any,
    game: str | None,
    num_players: int | None,
    deals: int,
    are_seeds: bool,
    options: Mapping[str, Any],
) -> list[SuiteTable]:
    """The tables that the policies fit. Every mistake is refused here, before any game."""
    deals = whole_number(deals, "deals", 1, 1_000_000)
    if game is not None and find_game(game).id not in suite.games:
        names = " and ".join(find_game(each).command_name for each in suite.games)
        raise InputError(f"suite {suite.number} plays {names}, and not {find_game(game).id}")
    named = dict(policies) if isinstance(policies, Mapping) else None
    listed = list(named.values()) if named else one_or_more(policies)
    entries = [{name: each} for name, each in named.items()] if named else listed
    if game is None and any(map(_is_code, listed)):
        raise InputError("name the game too: a policy in code does not say which one it plays")
    if are_seeds:
        refuse_repeated_runs(listed)

    tables, never_seated = [], dict.fromkeys(range(len(entries)), "")
    for spec in map(find_game, suite.games if game is None else [game]):
        is_wanted = game or not suite.games[spec.id].is_guest
        invited = list(range(len(entries)) if is_wanted else never_seated)
        for players in suite.players if num_players is None else [num_players]:
            checked = suite.options(spec, players, options)
            seated, skipped = [], []
            for index in invited:
                try:
                    seated += players_from(entries[index], spec, checked)
                    never_seated.pop(index, None)
                except InputError as error:
                    skipped.append(str(error))
                    if index in never_seated and is_wanted:
                        never_seated[index] = str(error)
            tables.append(SuiteTable(suite, spec, checked, seated, skipped, deals, are_seeds))
    if never_seated or not entries:
        raise InputError(next(iter(never_seated.values()), "name at least one policy"))
    if are_seeds and all(len(table.players) < 2 for table in tables):
        raise InputError("aggregating needs two or more policies that play the same table")
    played = {table.spec.id for table in tables if table.players}
    for table in tables:
        if table.spec.id in played and not table.players:
            size = f"{table.spec.title} with {table.options.num_players} players"
            warnings.warn(f"the report leaves out {size}: {table.skipped[0]}", stacklevel=3)
    return [table for table in tables if table.players]


def _is_code(policy: object) -> bool:
    return callable(policy) or (isinstance(policy, str) and bool(IMPORT_PATH.fullmatch(policy)))
