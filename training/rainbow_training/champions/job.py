"""What every champion's trainer is given. It needs no torch, since counting habits does not."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from rainbow_agents.networks.weights import Network
from rainbow_envs.core.layout import Layout
from rainbow_envs.core.record import Array
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.outputs import check_writable, output
from rainbow_training.runs.command_line import command_line


@dataclass(frozen=True)
class Job:
    files: Sequence[Path]  # new ones, which are checked before the work
    seed: int
    report: Callable[[str], None]
    start: Network | None = None

    def __post_init__(self) -> None:
        if len({file.resolve() for file in self.files}) < len(self.files):
            raise InputError("the networks need a file each; give different names")
        for file in self.files:
            check_writable(file, "file")
            if file.exists():
                raise InputError(f"{file} exists; name a new file")

    def save(self, *networks: Network) -> None:
        """One to each file, with its commands. No file is replaced until all are written."""
        earlier = self.start.notes.get("commands", []) if self.start else []
        notes = {"commands": [*earlier, command_line()]}
        with ExitStack() as outputs:
            for file, network in zip(self.files, networks, strict=True):
                drafts = outputs.enter_context(output(file.parent, file.name, flag="file"))
                replace(network, notes=notes | network.notes).save(drafts / file.name)


def value_network_of(
    layers: list[tuple[Array, Array]], spec: GameSpec, features: Layout, **notes: object
) -> Network:
    return Network(layers, "value", spec.id, {}, features.describe(), notes=notes)
