"""Playing some games to their ends, and sorting what happened into one episode a seat."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rainbow_agents.analysis.annotating import Annotator
from rainbow_envs import __version__
from rainbow_envs.core.house_rules import house_rules
from rainbow_envs.core.options import BaseOptions
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.tables import Tables

VERSION, VERSION_WITH_VALUES = 1, 2
VALUE_COLUMNS = "probabilities", "value", "action_values"


class Episodes(NamedTuple):
    """The columns of a dataset, or of some of its games."""

    # A row for each action, in the order of game, seat and time.
    observation: Array
    action_mask: Array
    action: Array
    reward: Array
    terminated: Array
    truncated: Array
    game: Array
    player: Array
    step: Array
    # A row for each game. All but `seed` have a second axis, for seats.
    seed: Array
    length: Array
    score: Array
    final_observation: Array
    # A row for each action again, if they were asked for.
    probabilities: Array | None = None
    value: Array | None = None
    action_values: Array | None = None

    @property
    def columns(self) -> dict[str, Array]:
        return {name: array for name, array in self._asdict().items() if array is not None}


def dataset_metadata(
    spec: GameSpec,
    options: BaseOptions,
    policies: Sequence[str],
    games: int,
    seed: int | None,
    command: str,
    has_values: bool = False,
) -> dict[str, Any]:
    """`policies` has a name for each seat, and `command` would make the dataset again."""
    return {
        "format": "rainbow-dataset",
        "version": VERSION_WITH_VALUES if has_values else VERSION,
        "release": __version__,
        "game": spec.id,
        "options": options.to_dict(),
        "house_rules": house_rules(spec, options),
        "layout": spec.encoding(options).observation.describe(),
        "policies": list(policies),
        "games": games,
        "seed": seed,
        "command": command,
    }


def play_episodes(
    tables: Tables,
    numbers: range,
    seeds: Sequence[int],
    on_ended: Callable[[int], None],
    annotator: Annotator | None = None,
) -> Episodes:
    """Play the games of these numbers. `on_ended` is told after each step how many are over."""
    batch, shape = tables.batch, tables.seating.shape
    returns = np.zeros(shape)
    logged: dict[str, list[Array]] = defaultdict(list)
    step = batch.reset(seeds)
    while (playing := ~(step.terminated | step.truncated)).any():
        actions, notes = (
            annotator.choose(tables, step, playing)
            if annotator
            else (tables.choose(step, playing), {})
        )
        games, actors = np.broadcast_to(playing[:, None], actions.shape).nonzero()
        seats = tables.acting_seats(step)[games, actors]
        for name, rows in {
            "observation": step.observation.reshape(*actions.shape, -1)[games, actors],
            "action_mask": step.action_mask.reshape(*actions.shape, -1)[games, actors],
            "action": actions[games, actors],
            "game": games,
            "player": seats.astype(np.int8),
            "step": np.full(len(games), len(logged["step"]), np.int32),
            "return_before": returns[games, seats],
            **notes,
        }.items():
            logged[name].append(rows)
        step = batch.step(actions.reshape(batch.action_shape))
        returns += step.reward.reshape(len(returns), -1)  # a team's one reward goes to every seat
        on_ended(int(np.count_nonzero(step.terminated | step.truncated)))

    episode = np.concatenate(logged["game"]) * shape[1] + np.concatenate(logged["player"])
    order = episode.argsort(kind="stable")
    episode = episode[order]
    columns = {name: np.concatenate(logged.pop(name))[order] for name in list(logged)}
    games, before = columns.pop("game"), columns.pop("return_before")
    is_last = np.append(episode[1:] != episode[:-1], True)
    after = np.where(is_last, returns.ravel()[episode], np.roll(before, -1))
    before[np.roll(is_last, 1)] = 0  # a seat's first row also gets what came before it
    return Episodes(
        **columns,
        reward=(after - before).astype(np.float32),
        terminated=is_last & step.terminated[games],
        truncated=is_last & step.truncated[games],
        game=games + numbers.start,
        seed=np.array(seeds, np.int64),
        length=np.bincount(episode, minlength=returns.size).reshape(shape),
        score=batch.scores,
        final_observation=batch.observe_seats(*np.indices(shape).reshape(2, -1)).reshape(
            *shape, -1
        ),
    )
