"""A dataset in Minari's format, which knows neither masks nor seats."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rainbow_agents.datasets.episodes import VALUE_COLUMNS, Episodes
from rainbow_envs.adapters.spaces import masked_observation_space
from rainbow_envs.core.layout import Encoding
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError, require_extra
from rainbow_envs.support.outputs import explaining_failure, output

require_extra("minari", "minari", "h5py", "PIL")

import minari  # noqa: E402
from minari.data_collector import EpisodeBuffer  # noqa: E402
from minari.dataset.minari_storage import MinariStorage  # noqa: E402
from minari.namespace import create_namespace  # noqa: E402
from minari.storage import get_dataset_path  # noqa: E402

_NAME = re.compile(r"([-\w]{2,}/)*[-\w]+-v(0|[1-9][0-9]*)")
_DATA = "data"  # Minari takes any folder that holds this one for a dataset
_WHAT_TO_CHANGE = "name, or MINARI_DATASETS_PATH"
_EPISODES_AT_ONCE = 256
_EPISODE_OVERHEAD = 48 << 10  # bytes; about twice what HDF5 takes


def write_minari(
    name: str, parts: Iterable[Episodes], metadata: dict[str, Any], encoding: Encoding
) -> None:
    """Minari sees nothing under this name until the dataset is whole."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(
            f"a Minari dataset is named like mine-v0 or rainbow/mine-v0, not {shown(name)}"
        )
    namespace = name.rpartition("/")[0]
    if _DATA in namespace.lower().split("/"):
        raise InputError(f"Minari cannot list a namespace called {_DATA}; choose another name")
    with explaining_failure(Path(name), _WHAT_TO_CHANGE):
        root = get_dataset_path().absolute()
    with output(root, f"{name}/", flag=_WHAT_TO_CHANGE) as drafts:
        _refuse_if_taken(root, name)
        (drafts / name).mkdir()
        storage = MinariStorage.new(
            drafts / name / _DATA,
            masked_observation_space(encoding),
            spaces.Discrete(encoding.num_actions),
            data_format="hdf5",
        )
        for part in parts:
            episodes = _episodes_of(part, metadata["policies"])
            while some := list(islice(episodes, _EPISODES_AT_ONCE)):
                _append(storage, some)
        description = f"{metadata['game']}, one episode a seat. {metadata['command']}"
        storage.update_metadata(
            {
                "dataset_id": name,
                "minari_version": minari.__version__,
                "algorithm_name": ", ".join(dict.fromkeys(metadata["policies"])),
                "description": description.strip(),
                "rainbow": metadata,
            }
        )
        _refuse_if_taken(root, name)  # Minari's own commands take no lock
        if namespace:
            with suppress(ValueError):  # it exists
                create_namespace(namespace)


def _refuse_if_taken(root: Path, name: str) -> None:
    if (root / name).exists():
        raise InputError(f"{root / name} exists; choose another name, or run minari delete {name}")
    for namespace in Path(name).parents[:-1]:
        if (root / namespace / _DATA).exists():
            raise InputError(f"{root / namespace} is a dataset; choose another namespace")


def _append(storage: MinariStorage, episodes: list[EpisodeBuffer]) -> None:
    tables = (table for episode in episodes for table in (episode.observations, episode.infos))
    arrays = (array for table in tables for array in (table or {}).values())
    needed = 2 * sum(array.nbytes for array in arrays) + _EPISODE_OVERHEAD * len(episodes)
    _require_room(next(storage.data_path.glob("*.hdf5")), needed)
    first = storage.total_episodes
    storage.update_episodes(episodes)
    labels = [episode.options for episode in episodes]
    storage.update_episode_metadata(labels, range(first, first + len(episodes)))


def _require_room(path: Path, needed: int) -> None:
    """HDF5 crashes the process on a full disk, so meet that error first, with a plain write."""
    size = path.stat().st_size
    with path.open("ab") as file:
        file.write(bytes(needed + size // 500))  # its index of episodes grows by doubling
    os.truncate(path, size)


def _episodes_of(part: Episodes, policies: list[str]) -> Iterator[EpisodeBuffer]:
    stops = part.length.cumsum().reshape(part.length.shape)
    no_action = np.zeros_like(part.action_mask[0])
    for game, seat in np.argwhere(part.length).tolist():
        rows = slice(stops[game, seat] - part.length[game, seat], stops[game, seat])
        yield EpisodeBuffer(
            seed=int(part.seed[game]),
            # Of an episode's metadata, `combine_datasets` keeps only these two.
            options={
                "game": part.game[rows.start],
                "player": seat,
                "policy": policies[seat],
                "score": part.score[game, seat],
            },
            observations={
                "observation": np.vstack(
                    [part.observation[rows], part.final_observation[game, seat]]
                ),
                "action_mask": np.vstack([part.action_mask[rows], no_action]),
            },
            actions=part.action[rows],
            rewards=part.reward[rows],
            terminations=part.terminated[rows],
            truncations=part.truncated[rows],
            **_infos(part, rows),
        )


def _infos(part: Episodes, rows: slice) -> dict[str, Any]:
    """Like the observations, they have a row for the end of the game."""
    own = {name: part.columns[name][rows] for name in VALUE_COLUMNS if name in part.columns}
    infos = {name: np.concatenate([each, each[:1] * np.nan]) for name, each in own.items()}
    return {"infos": infos} if infos else {}
