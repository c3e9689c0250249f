"""A set of runs that differ only in their seed, each in a folder `seed-N`."""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from rainbow_envs.core.rng import MAX_SEED
from rainbow_envs.support.checks import format_version, items, table, whole_number
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import parse_json, read_text
from rainbow_envs.support.outputs import write_atomically
from rainbow_training.runs.config import Config, changed, refuse_changes
from rainbow_training.runs.folder import RunFolder, unless_held_open
from rainbow_training.runs.jobs import Job, run_jobs
from rainbow_training.runs.limits import check_size
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.starting import Run, Session

VERSION = 1
MAX_SEEDS = 1000
PLAN = "seeds.json"
_KEYS = ("config", "seeds", "to_replace")


@dataclass
class SeedSet:
    out: Path
    config: Config  # of the first seed
    count: int
    to_replace: list[int] = field(default_factory=list)  # seeds whose folders hold an older run

    @classmethod
    def planned(cls, config: Config, count: int, out: Path, overwrite: bool) -> Self:
        """Without `overwrite`, an unfinished set of the same settings is taken up where it was."""
        whole_number(config.seed + count - 1, "the last seed", 0, MAX_SEED)
        check_size(config)
        plan = cls(out, config, count)
        if overwrite:
            plan.to_replace = [seed for seed in plan.seeds if plan.folder(seed).files()]
            return plan
        if (out / PLAN).exists() and (earlier := cls.read(out)).config == config:
            plan.to_replace = earlier.to_replace
        for seed in filter(plan.has_begun, plan.seeds):
            folder = plan.folder(seed)
            if folder.read_about() is None or folder.read_config() != plan.config_of(seed):
                folder.refuse_if_taken()
        if all(map(plan.is_finished, plan.seeds)):
            plan.folder(config.seed).refuse_if_taken()
        return plan

    @classmethod
    def read(cls, out: Path) -> Self:
        path = out / PLAN
        try:
            keys = table(parse_json(read_text(path), "it"), "it", ["version"], _KEYS)
            format_version(keys["version"], "it", VERSION)
            saved = table(keys, "it", ["version", *_KEYS])["config"]
            config = Config.from_layers(saved["game"], saved)
            count = whole_number(keys["seeds"], "seeds", 1, MAX_SEEDS)
            return cls(out, config, count, items(keys["to_replace"], "to_replace", 0, MAX_SEEDS))
        except (InputError, KeyError, TypeError) as error:
            raise InputError(f"{path} cannot be used: {error}") from None

    def with_changes(self, changes: dict[str, Any]) -> Self:
        return replace(self, config=changed(self.config, changes))

    @property
    def seeds(self) -> range:
        return range(self.config.seed, self.config.seed + self.count)

    def config_of(self, seed: int) -> Config:
        return replace(self.config, seed=seed)

    def folder(self, seed: int) -> RunFolder:
        return RunFolder(self.out / f"seed-{seed}")

    def has_begun(self, seed: int) -> bool:
        return seed not in self.to_replace and bool(self.folder(seed).files())

    def is_finished(self, seed: int) -> bool:
        if not self.has_begun(seed):
            return False
        config = self.config_of(seed)
        checkpoint = self.folder(seed).checkpoint_to_resume(config)
        return checkpoint is not None and checkpoint.state.progress(config) >= 1

    def note_begun(self, seed: int) -> None:
        self.to_replace = [other for other in self.to_replace if other != seed]
        values = self.config.to_dict(), self.count, self.to_replace
        plan = {"version": VERSION} | dict(zip(_KEYS, values, strict=True))
        write_atomically(self.out / PLAN, json.dumps(plan, indent=2))

    def train(
        self, workers: int | None = None, report: Callable[[str], None] = lambda line: None
    ) -> list[Run]:
        """If it is stopped, some of the runs are unfinished or missing."""
        for seed in filter(self.has_begun, self.seeds):  # it may be another set's run
            refuse_changes(self.folder(seed).read_config(), self.config_of(seed))
        finished = [*filter(self.is_finished, self.seeds)]  # they only have their files mended
        left = [seed for seed in self.seeds if seed not in finished]
        runs: dict[int, Run] = {}
        jobs = (self._job(seed, partial(runs.__setitem__, seed)) for seed in [*left, *finished])
        try:
            run_jobs(jobs, self.config, len(left), workers, report, progress=True)
        except KeyboardInterrupt:
            if any(map(self.has_begun, self.seeds)):
                command = RunFolder(self.out).resume_command()
                warnings.warn(f"finish the seeds with: {command}", stacklevel=1)
            raise
        self.plot([self.folder(seed).path for seed in sorted({*runs, *finished})])
        return [runs[seed] for seed in sorted(runs)]

    def _job(self, seed: int, on_done: Callable[[Run], None]) -> Job[Run]:
        config, folder = self.config_of(seed), self.folder(seed)
        if self.has_begun(seed):
            participants, work = folder.participants(config), partial(Session.resume, folder=folder)
            self.note_begun(seed)
        else:
            first = next(filter(self.has_begun, self.seeds), None)
            files = {} if first is None else self.folder(first).policy_files()
            participants = Participants.of(config, None, files)
            work = partial(Session.begin, folder=folder, overwrite=seed in self.to_replace)
        on_begun = partial(self.note_begun, seed)
        return Job(folder.path.name, config, participants, work, on_done, on_begun)

    def plot(self, runs: list[Path]) -> None:
        from rainbow_training.runs.curves import plot_curves

        outer = RunFolder(self.out)
        image = self.out / "seeds.png" if outer.config.exists() else outer.curves
        with unless_held_open(image):
            plot_curves(runs, image)
