"""The benchmark: one fixed suite of tables and deals, with the built-in ladder beside your policy.

Changing anything in a suite makes figures incomparable, so it would be a new version.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rainbow_agents.evaluation.comparing import matches_of, player_from, players_from, results_of
from rainbow_agents.evaluation.matches import Player
from rainbow_agents.evaluation.results import Result, add_differences
from rainbow_agents.evaluation.running import LocalRunner, Runner
from rainbow_agents.loading import IMPORT_PATH, agents_for, ladder, trained_for
from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.checks import normalized, one_or_more, whole_number
from rainbow_envs.support.errors import InputError

SUITE_VERSION = 1
SUITE_GAMES = ("celestial_rainbows_v0", "bunny_bop_v0")
SUITE_PLAYERS = (2, 4)
SUITE_DEALS = 4000


@dataclass(frozen=True)
class TableResults:
    """One table of the suite, with `results` from the best mean to the worst."""

    game: str
    options: dict[str, Any]
    standard: bool  # false if the deals, options or rules are not the suite's own
    results: list[Result]
    entered: list[str]  # the caller's policies; the rest are the ladder
    skipped: list[str]  # why some of the caller's policies could not sit here


def benchmark(
    policies: Any,
    *,
    game: str | None = None,
    num_players: int | None = None,
    deals: int = SUITE_DEALS,
    workers: int | None = None,
    runner: Runner | None = None,
    progress: bool = False,
    **options: Any,
) -> list[TableResults]:
    """Place policies on the ladder, at each table of the suite that they can play.

    The ladder leaves out the searching agents, which take far longer, unless they are named.
    """
    named = dict(policies) if isinstance(policies, Mapping) else None
    listed = one_or_more(policies)
    entries = [{name: each} for name, each in named.items()] if named else listed
    if game is None and any(map(_is_code, named.values() if named else listed)):
        raise InputError("name the game too: a policy in code does not say which one it plays")
    tables, never_seated = [], dict.fromkeys(range(len(entries)), "")
    for spec in map(find_game, GAME_IDS if game is None else [game]):
        # Unless it is named, a game outside the suite seats only what fits no game inside it.
        invited = list(range(len(entries)) if game or spec.id in SUITE_GAMES else never_seated)
        for players in SUITE_PLAYERS if num_players is None else [num_players]:
            checked = spec.options_type.from_dict({"num_players": players, **options})
            seated, skipped = [], []
            for index in invited:
                try:
                    seated += players_from(entries[index], spec, checked)
                    never_seated.pop(index, None)
                except InputError as error:
                    skipped.append(str(error))
                    if index in never_seated and (game or spec.id in SUITE_GAMES):
                        never_seated[index] = str(error)
            if seated:
                tables.append((spec, checked, seated, skipped))
    if never_seated or not tables:
        raise InputError(next(iter(never_seated.values()), "name at least one policy"))
    return [_play(*table, deals, runner or LocalRunner(workers), progress) for table in tables]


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
    games = whole_number(deals, "deals", 1, 1_000_000)
    games *= 1 if spec.cooperative else options.num_players
    matches = matches_of(spec, options, players, None, games, f"benchmark {SUITE_VERSION}")
    results = sorted(results_of(matches, runner, progress), key=lambda result: -result.mean)
    add_differences(results)
    is_default = options == spec.options_type.from_dict({"num_players": options.num_players})
    standard = is_default and deals == SUITE_DEALS and options.num_players in SUITE_PLAYERS
    standard &= spec.id in SUITE_GAMES and not matches[0].house_rules
    return TableResults(spec.id, options.to_dict(), standard, results, entered, skipped)
