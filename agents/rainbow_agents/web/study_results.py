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
from rainbow_envs.core.record import Array
from rainbow_envs.render.lettering import counted

_LEGEND = (
    "A score is that of a person's seat, with the policy in all the others. "
    "The intervals are over participants."
)
_NO_SCORES = "There are scores once somebody has played every game to its end."
_LEADS = "A lead is paired by participant. It is too close to call if its interval includes 0."


class Played(NamedTuple):
    number: int
    policy: int
    replay: Replay
    end: BaseGame[Any, Any]
    # With an entry for each action of the person:
    ran_out: Array  # the clock made it
    hinted: Array

    @property
    def has_crashed(self) -> bool:
        return "failed" in self.replay.notes

    @property
    def was_deserted(self) -> bool:
        """Whether the clock played the whole of it."""
        return self.end.is_over and len(self.ran_out) > 0 and bool(self.ran_out.all())

    @property
    def is_own(self) -> Array:
        return ~(self.ran_out | self.hinted)


def _how_made(replay: Replay, seat: int) -> Iterator[tuple[bool, bool]]:
    """For each of a seat's actions, whether the clock made it, and whether it was hinted."""
    for index, (move, game) in enumerate(zip(replay.moves, replay.games(), strict=False)):
        if seat in game.actors:
            actor, timing = game.actors.index(seat), replay.timings.get(index)
            how = (
                (timing.seconds[actor] is None, timing.hinted[actor]) if timing else (False, False)
            )
            yield from [how] * len(game.actions_for(move))


def _listed(counts: Counter[str]) -> str:
    return "; ".join(f"{name}: {count}" for name, count in sorted(counts.items()))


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
        at_the_end = [
            code
            for code, games in self._games.items()
            if sum(game.end.is_over or game.has_crashed for game in games)
            == len(plan.policies) * plan.games
        ]
        #: The codes of those who came to the last page, but left a whole game to the clock.
        self.idle = [
            code for code in at_the_end if any(game.was_deserted for game in self._games[code])
        ]
        #: The others who came to the last page, even if a policy crashed on the way.
        self.finished = [code for code in at_the_end if code not in self.idle]
        #: Those of them who have a score in every game.
        self.scored = [
            code for code in self.finished if all(game.end.is_over for game in self._games[code])
        ]
        self.crashes = [
            {
                "policy": plan.policies[game.policy],
                "participant": code,
                "game": game.number,
                "error": str(game.replay.notes["failed"]),
            }
            for code, games in self._games.items()
            for game in games
            if game.has_crashed
        ]

    def _read(self, folder: Path, code: str, participant: int) -> Iterator[Played]:
        for number, policy in enumerate(self.plan.order(participant), 1):
            if (path := game_path(folder, code, number)).exists():
                replay = Replay.load(path)
                if replay.notes.get("policy") != self.plan.policies[policy]:
                    raise InputError(f"{path} is not this study's game with that number")
                how = np.array(list(_how_made(replay, self.plan.seat)), bool).reshape(-1, 2)
                yield Played(number, policy, replay, replay.final(), *how.T)

    def results(self) -> list[Result]:
        """One for each policy, or none until somebody has a score in every game."""
        policies = range(len(self.plan.policies)) if self.scored else ()
        results = [self._result(policy) for policy in policies]
        add_differences(results)
        return results

    def _scored_games(self, policy: int) -> list[Played]:
        return [game for code in self.scored for game in self._games[code] if game.policy == policy]

    def _result(self, policy: int) -> Result:
        name, seat, games = self.plan.policies[policy], self.plan.seat, self._scored_games(policy)
        scores = np.array([game.end.scores[seat] for game in games])
        truncated = np.array([game.end.is_truncated for game in games])
        is_unwon = np.array([not any(game.end.scores) for game in games])
        drawn = is_unwon & ~truncated & (not self.spec.cooperative)
        rules = house_rules(self.spec, self.options)
        caveats = {
            **dict.fromkeys([*self._left_out(), *self._imbalance(), *self._idling(policy)], True),
            "A truncated game ran into max_cycles, and counts as it stood.": truncated.any(),
            house_rules_caveat(rules): rules,
            **dict.fromkeys(self.plan.caveats[name], True),
        }
        return Result(
            policy=name,
            against="people",
            games=len(games),
            deals=len(self.scored),  # a participant is the unit, as a deal is elsewhere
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

    def _left_out(self) -> Iterator[str]:
        """Where people stop can say something about a policy, so that is told."""
        causes: Counter[str] = Counter()
        for code in self._games.keys() - {*self.finished, *self.idle}:
            games = self._games[code]
            if crashed := [game for game in games if game.has_crashed]:
                causes[f"left after a crash of {self.plan.policies[crashed[0].policy]}"] += 1
            elif played := [game for game in games if game.is_own.any()]:
                causes[f"last played with {self.plan.policies[played[-1].policy]}"] += 1
            else:
                causes["made no move"] += 1
        if causes:
            who = counted(causes.total(), "participant")
            yield f"Left out: {who} with games unfinished ({_listed(causes)})."
        if self.idle:
            who = counted(len(self.idle), "participant")
            yield f"Left out: {who} who let a whole game run out without a move."
        if hit := len(self.finished) - len(self.scored):
            crashes = Counter(str(crash["policy"]) for crash in self.crashes)
            yield (
                f"Left out: {counted(hit, 'participant')} who finished, but lost a game to a crash "
                f"(crashes of {_listed(crashes)}). The scores may flatter a policy that crashed."
            )

    def _imbalance(self) -> Iterator[str]:
        played = Counter(tuple(game.policy for game in self._games[code]) for code in self.scored)
        orders = {tuple(self.plan.order(number)) for number in range(2 * len(self.plan.policies))}
        counts = [played[order] for order in orders]
        if min(counts) < max(counts):
            yield (
                f"The orders are unbalanced: the commonest of the {len(orders)} was played by "
                f"{counted(max(counts), 'participant')}, and the rarest by {min(counts)}. "
                "Practice or tiredness may favor a policy."
            )

    def _idling(self, policy: int) -> Iterator[str]:
        if (ticks := np.concatenate([game.ran_out for game in self._scored_games(policy)])).any():
            yield (
                f"With {self.plan.policies[policy]}, {ticks.sum():,} of people's {len(ticks):,} "
                f"ticks ran out ({ticks.mean():.0%}). The clock's moves count in the score."
            )

    def tables(self, results: list[Result]) -> list[TextTable]:
        title = (
            f"{self.spec.title}, {self.options.num_players} players: "
            f"{len(self.finished)} of {counted(len(self._games), 'participant')} finished"
        )
        figures = [result.to_dict() for result in results]
        rows = [[f["policy"], Cell(f, style_of(self.spec)), f"{f['games']:,}"] for f in figures]
        header = ["policy", f"people's {self.spec.score_name} [95%]", "games"]
        legend = _LEGEND if rows else " ".join([_NO_SCORES, *self._left_out()])
        tables = [TextTable(title, header, rows, legend)]
        if len(figures) > 1:
            tables.append(differences_table(self.spec, figures)._replace(legend=_LEADS))
        if self.crashes:
            crashes = [list(map(str, crash.values())) for crash in self.crashes]
            tables.append(TextTable("Crashes", list(self.crashes[0]), crashes))
        return tables

    def write_dataset(self, path: Path, command: str) -> int:
        """Store the people's own actions in every finished game, and give the number of games."""
        ended = (game for own in self._games.values() for game in own if game.end.is_over)
        if not (games := [game for game in ended if game.is_own.any()]):
            raise InputError(
                "no game of this study has been finished with a move of a person's own, "
                "so there is no dataset"
            )
        seats = range(self.options.num_players)
        names = ["people" if seat == self.plan.seat else "" for seat in seats]
        metadata = dataset_metadata(self.spec, self.options, names, len(games), None, command)
        write_arrays(path, map(self._episodes, range(len(games)), games), metadata)
        return len(games)

    def _episodes(self, number: int, game: Played) -> Episodes:
        arrays, seats = game.replay.to_arrays(), range(self.options.num_players)
        (all_rows,) = (arrays["player"] == self.plan.seat).nonzero()
        (kept,) = game.is_own.nonzero()
        rows, is_last = all_rows[kept], kept == kept[-1]
        columns = {name: column[rows] for name, column in arrays.items()}
        # As in any episode, a row has the rewards until the next one, and the last marks the end.
        columns["reward"] = np.add.reduceat(arrays["reward"][all_rows], [0, *kept[1:]])
        columns |= {end: is_last & arrays[end].any() for end in ("terminated", "truncated")}
        return Episodes(
            **columns,
            game=np.full(len(rows), number, np.int64),
            step=(rows // self.spec.num_actors(self.options)).astype(np.int32),
            seed=np.array([game.replay.start.seed], np.int64),
            length=np.array([[len(rows) * (seat == self.plan.seat) for seat in seats]], np.int64),
            score=np.array([game.end.scores], np.int8),
            final_observation=np.array([[game.end.observe(s)["observation"] for s in seats]]),
        )
