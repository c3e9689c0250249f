"""The benchmark: fixed tables and deals. Suite 1 is here, and suite 2 is in `tracks.py`.

Changing anything in a suite makes figures incomparable, so it would be a new version.
"""

import warnings
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from rainbow_agents.benchmarks import tracks
from rainbow_agents.benchmarks.tracks import SUITE_DEALS, SUITE_PLAYERS
from rainbow_agents.evaluation.evaluate import matches_of, player_from, players_from, results_of
from rainbow_agents.evaluation.matches import Player
from rainbow_agents.evaluation.results import TableResults, add_differences
from rainbow_agents.evaluation.runners import LocalRunner, Runner
from rainbow_agents.evaluation.seeds import refuse_repeated_runs
from rainbow_agents.loading import IMPORT_PATH, agents_for, ladder, trained_for
from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import normalized, one_or_more, whole_number
from rainbow_envs.support.errors import InputError

SUITE_VERSION = 1
SUITE_GAMES = ("celestial_rainbows_v0", "bunny_bop_v0")


class _Table(NamedTuple):
    spec: GameSpec
    options: BaseOptions
    players: list[Player]  # the policies that fit it
    skipped: list[str]  # why the others do not


def benchmark(
    policies: Any,
    *,
    game: str | None = None,
    num_players: int | None = None,
    deals: int = SUITE_DEALS,
    workers: int | None = None,
    runner: Runner | None = None,
    progress: bool = False,
    suite: int = SUITE_VERSION,
    aggregate: bool = False,
    **options: Any,
) -> list[TableResults]:
    """Play each table of a suite that the policies can play.

    Suite 1 places them on the ladder, without the searching agents unless they are named.
    Suite 2 gives a table for each track, and with `aggregate` takes them as seeds of one method.
    """
    runner, deals = runner or LocalRunner(workers), whole_number(deals, "deals", 1, 1_000_000)
    if whole_number(suite, "suite", SUITE_VERSION, tracks.SUITE) == SUITE_VERSION:
        if aggregate:
            raise InputError("only suite 2 aggregates seeds; choose it, or use evaluate")
        games = dict.fromkeys(GAME_IDS, options)
        tables = _seated(policies, game, games, SUITE_GAMES, num_players)
        return [_play(*table, deals, runner, progress) for table in tables if table.players]
    if game is not None and find_game(game).id not in tracks.GAMES:
        names = " and ".join(find_game(each).command_name for each in tracks.GAMES)
        raise InputError(f"suite 2 plays {names}, and not {find_game(game).id}")
    games = {each: own | options for each, own in tracks.GAMES.items()}
    tables = _seated(policies, game, games, tracks.GAMES, num_players)
    if aggregate:
        refuse_repeated_runs(
            policies.values() if isinstance(policies, Mapping) else one_or_more(policies)
        )
        if all(len(table.players) < 2 for table in tables):
            raise InputError("aggregating needs two or more policies that play the same table")
    played = {table.spec.id for table in tables if table.players}
    for table in tables:
        if table.spec.id in played and not table.players:
            size = f"{table.spec.title} with {table.options.num_players} players"
            warnings.warn(f"the report leaves out {size}: {table.skipped[0]}", stacklevel=2)
    return [
        track
        for table in tables
        if table.players
        for track in tracks.Sitting(*table, deals, aggregate).play(runner, progress)
    ]


def suite_of(tables: Sequence[TableResults]) -> int:
    return tracks.SUITE if isinstance(tables[0], tracks.TrackResults) else SUITE_VERSION


def _seated(
    policies: Any,
    game: str | None,
    games: Mapping[str, dict[str, Any]],
    standard_games: Container[str],
    num_players: int | None,
) -> list[_Table]:
    """`games` has each game's options."""
    named = dict(policies) if isinstance(policies, Mapping) else None
    listed = one_or_more(policies)
    entries = [{name: each} for name, each in named.items()] if named else listed
    if game is None and any(map(_is_code, named.values() if named else listed)):
        raise InputError("name the game too: a policy in code does not say which one it plays")
    tables, never_seated = [], dict.fromkeys(range(len(entries)), "")
    for spec in map(find_game, games if game is None else [game]):
        options, is_wanted = games[spec.id], game or spec.id in standard_games
        # Unless it is named, a game outside the suite seats only what fits no game inside it.
        invited = list(range(len(entries)) if is_wanted else never_seated)
        for players in SUITE_PLAYERS if num_players is None else [num_players]:
            checked = spec.options_type.from_dict({"num_players": players, **options})
            seated, skipped = [], []
            for index in invited:
                try:
                    seated += players_from(entries[index], spec, checked)
                    never_seated.pop(index, None)
                except InputError as error:
                    skipped.append(str(error))
                    if index in never_seated and is_wanted:
                        never_seated[index] = str(error)
            tables.append(_Table(spec, checked, seated, skipped))
    if never_seated or not entries:
        raise InputError(next(iter(never_seated.values()), "name at least one policy"))
    return tables


def _is_code(policy: object) -> bool:
    return callable(policy) or (isinstance(policy, str) and bool(IMPORT_PATH.fullmatch(policy)))


def _play(
    spec: GameSpec,
    options: BaseOptions,
    seated: list[Player],
    skipped: list[str],
    deals: int,
    runner: Runner,
    progress: bool,
) -> TableResults:
    entered = [player.name for player in seated]
    left_out = {*map(normalized, entered), *trained_for(spec), *agents_for(spec).SEARCHING}
    rungs = [name for name in ladder(spec, options.num_players) if name not in left_out]
    players = [*seated, *(player_from(name, spec, options) for name in rungs)]
    games = deals * (1 if spec.cooperative else options.num_players)
    matches = matches_of(spec, options, players, None, games, f"benchmark {SUITE_VERSION}")
    results = sorted(results_of(matches, runner, progress), key=lambda result: -result.mean)
    add_differences(results)
    is_default = options == spec.options_type.from_dict({"num_players": options.num_players})
    standard = is_default and deals == SUITE_DEALS and options.num_players in SUITE_PLAYERS
    standard &= spec.id in SUITE_GAMES and not matches[0].house_rules
    return TableResults(spec.id, options.to_dict(), standard, results, entered, skipped)
