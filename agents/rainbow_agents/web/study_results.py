"""What came of a study: each policy's score with people, and their moves as a dataset."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.datasets.arrays import write_arrays
from rainbow_agents.datasets.episodes import Episodes, dataset_metadata
from rainbow_agents.evaluation.results import Result, add_differences, house_rules_caveat
from rainbow_agents.evaluation.statistics import score_estimate
from rainbow_agents.reports.cells import Cell, TextTable, style_of
from rainbow_agents.reports.tables import differences_table
from rainbow_agents.web.study import PARTICIPANTS, PLAN, Plan, game_path, read_participant
from rainbow_envs import InputError, Replay
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.house_rules import house_rules
from rainbow_envs.render.lettering import counted

_LEGEND = (
    "A score is that of a person's seat, with the policy in all the others. "
    "The intervals are over participants."
)
_LEADS = "A lead is paired by participant. It is too close to call if its interval includes 0."


class Played(NamedTuple):
    policy: int
    replay: Replay
    end: BaseGame[Any, Any]


class StudyResults:
    """Reads a study's folder, even while it runs. Every game is checked by playing it again."""

    def __init__(self, folder: Path) -> None:
        if not (folder / PLAN).is_file():
            raise InputError(f"{folder} has no {PLAN}: name a folder of rainbow play --study")
        self.plan = plan = Plan.load(folder)
        self.spec = find_game(plan.game)
        self.options = self.spec.options_type.from_dict(plan.options)
        files = (folder / PARTICIPANTS).glob("*.json")
        joined = sorted((read_participant(path)["number"], path.stem) for path in files)
        self._games = {code: list(self._read(folder, code, number)) for number, code in joined}
        #: The codes of those who played all their games to the end.
        self.finished = [
            code
            for code, games in self._games.items()
            if sum(game.end.is_over for game in games) == len(plan.policies) * plan.games
        ]

    def _read(self, folder: Path, code: str, participant: int) -> Iterator[Played]:
        for number, policy in enumerate(self.plan.order(participant), 1):
            if (path := game_path(folder, code, number)).exists():
                replay = Replay.load(path)
                if replay.notes.get("policy") != self.plan.policies[policy]:
                    raise InputError(f"{path} is not this study's game with that number")
                yield Played(policy, replay, replay.final())

    def results(self) -> list[Result]:
        """One for each policy, or none until somebody has finished."""
        policies = range(len(self.plan.policies)) if self.finished else ()
        results = [self._result(policy) for policy in policies]
        add_differences(results)
        return results

    def _result(self, policy: int) -> Result:
        name, seat = self.plan.policies[policy], self.plan.seat
        games = [
            game for code in self.finished for game in self._games[code] if game.policy == policy
        ]
        scores = np.array([game.end.scores[seat] for game in games])
        truncated = np.array([game.end.is_truncated for game in games])
        is_unwon = np.array([not any(game.end.scores) for game in games])
        drawn = is_unwon & ~truncated & (not self.spec.cooperative)
        rules = house_rules(self.spec, self.options)
        caveats = {
            self._left_out(): len(self.finished) < len(self._games),
            "A truncated game ran into max_cycles, and counts as it stood.": truncated.any(),
            house_rules_caveat(rules): rules,
            **dict.fromkeys(self.plan.caveats[name], True),
        }
        return Result(
            policy=name,
            against="people",
            games=len(games),
            deals=len(self.finished),  # a participant is the unit, as a deal is elsewhere
            rotations=self.plan.games,
            **score_estimate(scores, self.plan.games, self.spec.best_score(self.options))._asdict(),
            histogram=np.bincount(scores, minlength=self.spec.max_score + 1).tolist(),
            truncations=int(truncated.sum()),
            draws=int(drawn.sum()),
            seconds_per_move=self._thinking(games),
            cheating=name in self.plan.cheating,
            scores=scores,
            undecided=truncated | drawn,
            truncated=truncated,
            house_rules=rules,
            caveats=tuple(caveat for caveat, applies in caveats.items() if applies),
        )

    def _thinking(self, games: list[Played]) -> float:
        """The policy's seconds for a whole move."""
        seconds = [
            timing.seconds[actor] or 0
            for game in games
            for index, position in enumerate(game.replay.games())
            if (timing := game.replay.timings.get(index))
            for actor, seat in enumerate(position.actors)
            if seat != self.plan.seat
        ]
        return sum(seconds) / max(len(seconds), 1)

    def _left_out(self) -> str:
        """Where people stop can say something about a policy, so that is told."""
        causes: Counter[str] = Counter()
        for code in self._games.keys() - set(self.finished):
            games = self._games[code]
            if failed := [game for game in games if "failed" in game.replay.notes]:
                causes[f"{self.plan.policies[failed[0].policy]} failed"] += 1
            elif played := [game for game in games if game.replay.moves]:
                causes[f"last played with {self.plan.policies[played[-1].policy]}"] += 1
            else:
                causes["made no move"] += 1
        told = "; ".join(f"{cause}: {count}" for cause, count in sorted(causes.items()))
        return f"Left out: {counted(causes.total(), 'participant')} with games unfinished ({told})."

    def tables(self, results: list[Result]) -> list[TextTable]:
        title = (
            f"{self.spec.title}, {self.options.num_players} players: "
            f"{len(self.finished)} of {counted(len(self._games), 'participant')} finished"
        )
        figures = [result.to_dict() for result in results]
        rows = [[f["policy"], Cell(f, style_of(self.spec)), f"{f['games']:,}"] for f in figures]
        header = ["policy", f"people's {self.spec.score_name} [95%]", "games"]
        legend = _LEGEND if rows else "There are scores once somebody has finished every game."
        tables = [TextTable(title, header, rows, legend)]
        if len(figures) > 1:
            tables.append(differences_table(self.spec, figures)._replace(legend=_LEADS))
        return tables

    def write_dataset(self, path: Path, command: str) -> int:
        """Store the people's actions in every finished game, and give the number of games."""
        games = [game for own in self._games.values() for game in own if game.end.is_over]
        if not games:
            raise InputError("no game of this study has been finished, so there is no dataset")
        seats = range(self.options.num_players)
        names = ["people" if seat == self.plan.seat else "" for seat in seats]
        metadata = dataset_metadata(self.spec, self.options, names, len(games), None, command)
        write_arrays(path, map(self._episodes, range(len(games)), games), metadata)
        return len(games)

    def _episodes(self, number: int, game: Played) -> Episodes:
        arrays, seats = game.replay.to_arrays(), range(self.options.num_players)
        (rows,) = (arrays["player"] == self.plan.seat).nonzero()
        return Episodes(
            **{name: column[rows] for name, column in arrays.items()},
            game=np.full(len(rows), number, np.int64),
            step=(rows // self.spec.num_actors(self.options)).astype(np.int32),
            seed=np.array([game.replay.start.seed], np.int64),
            length=np.array([[len(rows) * (seat == self.plan.seat) for seat in seats]], np.int64),
            score=np.array([game.end.scores], np.int8),
            final_observation=np.array([[game.end.observe(s)["observation"] for s in seats]]),
        )
