"""The suites, as data. Changing one would make figures incomparable, so add another instead."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rainbow_agents.policies.held_out import HELD_OUT, HELD_OUT_3
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.spec import GameSpec

ALONE = "self-play"  # in the references, in place of the other seats' policy


@dataclass(frozen=True)
class Track:
    name: str
    #: Who holds the other seats: copies of the policy, one other, or a pool's members in turn.
    against: str | None = None
    deals: float = 1  # the share of the suite's deals that each of them meets, from the first
    rotate: bool = False  # whether each deal is played from every seat
    interquartile: bool = False  # whether only the middle half of a pool counts
    players: int | None = None  # if it is played with only one of the suite's numbers
    has_memory: bool = True  # whether the policy is shown the memory fields


@dataclass(frozen=True)
class SuiteGame:
    tracks: tuple[Track, ...]
    options: Mapping[str, Any] = field(default_factory=dict)  # those that are not the defaults
    is_guest: bool = False  # played if it is named or nothing else fits, and never standard
    free_options: tuple[str, ...] = ()  # they change no rule, and any value is standard


@dataclass(frozen=True)
class Suite:
    number: int
    games: Mapping[str, SuiteGame]
    players: tuple[int, ...] = (2, 4)
    deals: int = 4000
    has_ladder: bool = False  # whether the built-ins that do not search play too
    references: Path | None = None  # `tests/benchmarks/references.py` measures them
    floor: str | None = None  # the policy whose share is 0. With none, that is a score of 0

    def options(self, spec: GameSpec, players: int, changes: Mapping[str, Any] = {}) -> BaseOptions:
        own = self.games[spec.id].options
        return spec.options_type.from_dict({"num_players": players, **own, **changes})

    def stored(self, game: str, players: int) -> dict[str, Any]:
        """The held-out players' `cross_play`, and the `best_responses` to each or in `ALONE`."""
        tables = json.loads(self.references.read_bytes())["tables"] if self.references else {}
        return dict(tables.get(f"{game} {players}p", {}))


_AGAINST_GREEDY = Track("ladder", "greedy", rotate=True)
SUITES = {
    1: Suite(
        1,
        {
            "celestial_rainbows_v0": SuiteGame((Track("ladder"),)),
            "bunny_bop_v0": SuiteGame((_AGAINST_GREEDY,)),
            "bunny_bop_v1": SuiteGame((_AGAINST_GREEDY,), is_guest=True),
        },
        has_ladder=True,
    ),
    2: Suite(
        2,
        {
            "celestial_rainbows_v0": SuiteGame(
                (Track("self-play"), Track("ad-hoc", HELD_OUT, deals=0.5, interquartile=True)),
                {"magic_powers": "inert"},
            ),
            "bunny_bop_v1": SuiteGame((Track("rivals", HELD_OUT, deals=0.5),)),
        },
        references=Path(__file__).with_name("references.json"),
    ),
    3: Suite(
        3,
        {
            "celestial_rainbows_v0": SuiteGame(
                (Track("self-play"), Track("teamwork", HELD_OUT_3, deals=0.5, players=2)),
                {"magic_powers": "inert"},
                free_options=("history",),
            ),
            "bunny_bop_v1": SuiteGame(
                (
                    Track("rivals", HELD_OUT, deals=0.5),
                    Track("memory", HELD_OUT, deals=0.5, has_memory=False),
                ),
                free_options=("history", "foresight"),
            ),
        },
        references=Path(__file__).with_name("references-3.json"),
        floor="random",
    ),
}
