"""Collecting a dataset from a table of policies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from rainbow_agents.analysis.annotating import Annotator
from rainbow_agents.benchmarks.held_out_guard import refuse_held_out
from rainbow_agents.datasets.arrays import write_arrays
from rainbow_agents.datasets.episodes import Episodes, dataset_metadata, play_episodes
from rainbow_agents.evaluation.evaluate import player_from
from rainbow_agents.evaluation.matches import Player
from rainbow_envs.core.batch import Batch
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.rng import MAX_SEED, derive_seed
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import evenly_mixed
from rainbow_envs.seating.tables import Tables
from rainbow_envs.support.checks import flag, one_or_more, shown, whole_number, with_plain_keys
from rainbow_envs.support.errors import InputError, PolicyError
from rainbow_envs.support.files import PathLike, as_path

MAX_GAMES = 100_000_000
_FIRST_GAMES = 8  # played together, to learn how much room a game takes
_PART_BYTES = 16 << 20


def collect(
    game: str,
    policies: Any,
    *,
    games: int,
    out: PathLike | None = None,
    minari: str | None = None,
    seed: int = 0,
    values: bool = False,
    progress: bool = False,
    command: str = "",
    **options: Any,
) -> int:
    """Play games, and store them as a dataset with one episode for each seat.

    Args:
        policies: One policy or name for every seat, or a list with one for each.
        games: The number of games to play.
        out: The `.npz` file to write. Give either this or `minari`.
        minari: The name of the Minari dataset to write, such as `"mine-v0"`.
        seed: Chooses the deals. No evaluation or benchmark uses them.
        values: Whether each step also holds its policy's `probabilities`, `value` and
            `action_values`. The games are the same either way.
        command: It is stored as the way to make the dataset again.

    Returns:
        The number of steps.
    """
    spec, listed = find_game(game), one_or_more(policies)
    if (out is None) == (minari is None):
        raise InputError("give either out, a .npz file, or minari, the name of a dataset")
    if not isinstance(command, str):
        raise InputError(f"command must be a string, not {shown(command)}")
    checked = options_for_seats(spec, len(listed), options)
    players = (player_from(policy, spec, checked) for policy in listed)
    collection = _Collection(
        spec,
        checked,
        games=whole_number(games, "games", 1, MAX_GAMES),
        seed=whole_number(seed, "seed", 0, MAX_SEED),
        players=[Player(name, evenly_mixed(policy)) for name, policy in players],
    )
    for player in collection.players:
        refuse_held_out(player.policy, player.name)
    names = [collection.players[index].name for index in collection.seating]
    made = collection.games, collection.seed, command, flag(values, "values")
    metadata = dataset_metadata(spec, checked, names, *made)
    console = Console(stderr=True)
    hidden = not (flag(progress, "progress") and console.is_terminal)
    bar = Progress(console=console, transient=True, disable=hidden, redirect_stdout=False)
    task = bar.add_task("Playing", total=games)
    parts = collection.parts(lambda played: bar.update(task, completed=played), values)
    with bar, threadpool_limits(1):  # one thread keeps a network's rounding the same everywhere
        if out is not None:
            write_arrays(as_path(out).expanduser(), parts, metadata, bar)
        elif minari is not None:
            from rainbow_agents.datasets.minari_dataset import write_minari  # needs the extra

            write_minari(minari, parts, metadata, spec.encoding(checked))
    return collection.steps


def options_for_seats(spec: GameSpec, policies: int, options: dict[str, Any]) -> BaseOptions:
    """Several policies also give the number of players."""
    default = {"num_players": policies} if policies > 1 else {}
    checked = spec.options_type.from_dict(default | with_plain_keys(options, "options"))
    if policies not in (1, checked.num_players):
        raise InputError(
            f"{policies} policies do not fit {checked.num_players} seats: "
            "give one for all, or one for each"
        )
    return checked


@dataclass
class _Collection:
    spec: GameSpec
    options: BaseOptions
    games: int
    seed: int
    players: list[Player]
    steps: int = 0  # so far

    @property
    def seating(self) -> list[int]:
        return [seat % len(self.players) for seat in range(self.options.num_players)]

    def parts(self, on_played: Callable[[int], None], has_values: bool) -> Iterator[Episodes]:
        """As many games at a time as keep the memory flat."""
        played, size, stored_bytes = 0, _FIRST_GAMES, 0
        policies = [player.policy for player in self.players]
        annotator = Annotator(policies, self.spec, self.options) if has_values else None
        while played < self.games:
            part = self._play(range(played, min(played + size, self.games)), on_played, annotator)
            played += len(part.seed)
            stored_bytes += sum(column.nbytes for column in part.columns.values())
            self.steps += len(part.action)
            size = int(np.clip(_PART_BYTES * played // stored_bytes, 1, 4 * size))
            yield part

    def _play(
        self, numbers: range, on_played: Callable[[int], None], annotator: Annotator | None
    ) -> Episodes:
        series = f"dataset {self.seed}"
        seeds = [derive_seed("deal", series, number) for number in numbers]
        batch = Batch(self.spec.id, len(seeds), auto_reset=False, **self.options.to_dict())
        tables = Tables(batch, [player.policy for player in self.players])
        tables.seating[:] = self.seating
        tables.seed(derive_seed("policies", series, numbers.start))
        try:
            return play_episodes(
                tables, numbers, seeds, lambda n: on_played(numbers.start + n), annotator
            )
        except PolicyError as error:
            row = error.game or 0
            raise PolicyError(f"game {numbers[row]} (seed {seeds[row]}): {error}") from error
