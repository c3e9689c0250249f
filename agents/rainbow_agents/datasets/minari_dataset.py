"""A dataset in Minari's format, which knows neither masks nor seats."""

import re
import shutil
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from rainbow_agents.datasets.episodes import Episodes
from rainbow_envs.adapters.spaces import masked_observation_space
from rainbow_envs.core.layout import Encoding
from rainbow_envs.support.checks import shown
from rainbow_envs.support.errors import InputError, require_extra

require_extra("minari", "minari", "h5py", "PIL")

import minari  # noqa: E402
from minari.data_collector import EpisodeBuffer  # noqa: E402
from minari.storage import get_dataset_path  # noqa: E402

# Minari checks a name only after it has made the folder.
_NAME = re.compile(r"([-\w]{2,}/)*[-\w]+-v(0|[1-9][0-9]*)")


def write_minari(
    name: str, parts: Iterable[Episodes], metadata: dict[str, Any], encoding: Encoding
) -> None:
    """If this fails or is interrupted, the name is free again."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(
            f"a Minari dataset is named like mine-v0 or rainbow/mine-v0, not {shown(name)}"
        )
    if (folder := get_dataset_path(name)).exists():
        raise InputError(f"{folder} exists; choose another name, or run minari delete {name}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="minari")  # it asks for an author and an env
        dataset = minari.create_dataset_from_buffers(
            name,
            [],
            observation_space=masked_observation_space(encoding),
            action_space=spaces.Discrete(encoding.num_actions),
            algorithm_name=", ".join(dict.fromkeys(metadata["policies"])),
            description=f"{metadata['game']}, one episode a seat. {metadata['command']}".strip(),
        )
    try:
        for part in parts:
            first = dataset.storage.total_episodes
            buffers, notes = zip(*_episodes_of(part, metadata["policies"]), strict=True)
            dataset.update_dataset_from_buffer(list(buffers))
            dataset.storage.update_episode_metadata(notes, range(first, first + len(notes)))
        dataset.storage.update_metadata({"rainbow": metadata})
    except BaseException:
        shutil.rmtree(folder)
        raise


def _episodes_of(
    part: Episodes, policies: list[str]
) -> Iterator[tuple[EpisodeBuffer, dict[str, Any]]]:
    stops = part.length.cumsum().reshape(part.length.shape)
    no_action = np.zeros_like(part.action_mask[0])
    for game, seat in np.argwhere(part.length).tolist():
        rows = slice(stops[game, seat] - part.length[game, seat], stops[game, seat])
        buffer = EpisodeBuffer(
            seed=int(part.seed[game]),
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
        )
        notes = {"game": part.game[rows.start], "player": seat, "policy": policies[seat]}
        yield buffer, notes | {"score": part.score[game, seat]}
