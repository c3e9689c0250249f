"""The benchmark: seating policies at a suite's tables, and playing them."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rainbow_agents.benchmarks.definitions import SUITES, Suite, Track
from rainbow_agents.benchmarks.tracks import SuiteTable
from rainbow_agents.evaluation.evaluate import entrants_of, players_from
from rainbow_agents.evaluation.matches import Player
from rainbow_agents.evaluation.results import TableResults
from rainbow_agents.evaluation.runners import Runner, runner_or_workers
from rainbow_agents.evaluation.seeds import refuse_repeated_runs
from rainbow_agents.loading import IMPORT_PATH
from rainbow_agents.policies.translation import without_memory
from rainbow_envs.core.catalog import find_game
from rainbow_envs.seating.mixture import Mixture
from rainbow_envs.support.checks import flag, whole_number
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
    """Play each track of a benchmark suite, at each table that the policies can play.

    Args:
        game: The one game to play. With `None`, each policy plays those of the suite that it fits.
            A policy that is your own code needs the game named.
        num_players: The one number of players. `None` plays with 2 and with 4.
        deals: The number of deals. Any other than the default is not the standard suite.
        suite: Suite 1 ranks the policies on a ladder of baselines, without the searching agents
            unless they are named. Suite 2 measures self-play, and play with held-out partners and
            opponents. Suite 3 has harder tracks, and gives each result a `share`.
        aggregate: Whether the policies are seeds of one method, whose mean is then added.
        **options: Game options that replace the suite's own, which makes the result not standard.

    Returns:
        A `TableResults` for each track and number of players.
    """
    runner, aggregate = runner_or_workers(runner, workers), flag(aggregate, "aggregate")
    tables = seat(find_suite(suite), policies, game, num_players, deals, aggregate, options)
    return play(tables, runner, progress)


def play(tables: Sequence[SuiteTable], runner: Runner, progress: bool) -> list[TableResults]:
    if all(table.are_seeds and len(table.players) < 2 for table in tables):
        raise InputError("aggregating needs two or more policies that play the same table")
    return [table.play(runner, progress) for table in tables]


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
    """The tracks and sizes that the policies fit. Every mistake is refused before any game."""
    deals = whole_number(deals, "deals", 1, 1_000_000)
    if game is not None and find_game(game).id not in suite.games:
        names = " and ".join(find_game(each).command_name for each in suite.games)
        raise InputError(f"suite {suite.number} plays {names}, and not {find_game(game).id}")
    entrants = entrants_of(policies, game)
    if game is None and any(_is_code(policy) for _, policy in entrants):
        raise InputError("name the game too: a policy in code does not say which one it plays")
    if are_seeds:
        refuse_repeated_runs(policy for _, policy in entrants)

    tables = []
    homeless: dict[int, dict[str, str]] = {index: {} for index in range(len(entrants))}  # and why
    for spec in map(find_game, suite.games if game is None else [game]):
        is_wanted = game or not suite.games[spec.id].is_guest
        invited = list(range(len(entrants)) if is_wanted else homeless)
        for players in suite.players if num_players is None else [num_players]:
            checked = suite.options(spec, players, options)
            seated, skipped = [], []
            for index in invited:
                name, policy = entrants[index]
                try:
                    seated += players_from({name: policy}, spec, checked)
                    homeless.pop(index, None)
                except InputError as error:
                    skipped.append(str(error))
                    if index in homeless and is_wanted:
                        homeless[index][spec.title] = str(error)
            for track in suite.games[spec.id].tracks:
                if track.players in (None, players) or num_players is not None:
                    admitted, refused = _admitted(track, seated, checked.num_players)
                    entry = admitted, skipped + refused
                    tables.append(SuiteTable(suite, spec, checked, track, *entry, deals, are_seeds))
    for reasons in homeless.values():
        raise InputError(_one_line(reasons))
    for omission in dict.fromkeys(_omissions(tables)):
        warnings.warn(f"the report leaves out {omission}", stacklevel=3)
    return [table for table in tables if table.players]


def _admitted(track: Track, players: list[Player], size: int) -> tuple[list[Player], list[str]]:
    """The players as the track seats them, and why it refuses any others."""
    if track.players not in (None, size):
        return [], [f"{track.name} is only for {track.players} players"]
    admitted, refused = [], []
    for name, policy in players:
        try:
            admitted.append(Player(name, policy if track.has_memory else without_memory(policy)))
        except InputError as error:
            refused.append(f"{name} cannot play the {track.name} track: {error}")
    return admitted, refused


def _omissions(tables: Sequence[SuiteTable]) -> Iterator[str]:
    """Those within a game that is played, each with its reason."""
    played = {(table.spec.id, table.options.num_players) for table in tables if table.players}
    games = {game for game, _ in played}
    for table in tables:
        game, size = table.spec.id, table.options.num_players
        if table.players or game not in games:
            continue
        if (game, size) in played:
            yield f"a track: {table.skipped[-1]}"
        else:
            yield f"{table.spec.title} with {size} players: {table.skipped[0]}"


def _one_line(reasons: Mapping[str, str]) -> str:
    """Each game has names of its own to suggest."""
    if len(distinct := set(reasons.values())) == 1:
        return distinct.pop()
    return ". ".join(f"In {title}: {reason}" for title, reason in reasons.items())


def _is_code(policy: object) -> bool:
    if isinstance(policy, Mixture):
        return any(map(_is_code, policy.members.values()))
    if isinstance(policy, str):  # a mixture in words has its members inside it
        return bool((IMPORT_PATH.search if policy[:1] == "{" else IMPORT_PATH.fullmatch)(policy))
    return callable(policy)
