"""A study's SQLite file."""

import hashlib
import json
import sqlite3
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import optuna
import tomli_w
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.pool import NullPool

from rainbow_envs.core.rng import derive_seed
from rainbow_envs.support.checks import format_version
from rainbow_envs.support.errors import InputError
from rainbow_training.runs.config import Config

VERSION = 2
BEST = "best.toml"
_DAMAGE = (
    *(sqlite3.Error, SQLAlchemyError, optuna.exceptions.OptunaError),
    *(AssertionError, LookupError, RuntimeError, TypeError, ValueError),
)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def open_study(base: Config, folder: Path) -> optuna.Study:
    """The study in `folder`, new or resumed. Trials that a kill left running count as failed."""
    path = (folder / "study.sqlite3").resolve()
    if (folder / BEST).exists() and not (path.exists() and path.stat().st_size):
        raise InputError(f"{path} is empty or missing beside {BEST}; restore it, or change --out")
    described = tomli_w.dumps(base.to_dict())
    try:
        study = _loaded(path, base)
        stored = tomllib.loads(study.user_attrs.get("config", described))
        for trial in study.get_trials(states=(TrialState.COMPLETE,)):
            if trial.user_attrs.get("sha256") not in (None, _checksum(trial, trial.value)):
                raise ValueError(f"trial {trial.number} does not match its checksum")
    except _DAMAGE as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        raise InputError(f"{path} is damaged ({reason}); restore a copy, or change --out") from None

    format_version(study.user_attrs.get("version", VERSION), "the study", VERSION)
    own = Config.from_layers(stored.get("game"), stored)
    if replace(own, device=base.device, threads=base.threads) != base:
        raise InputError(f"{folder} holds a study of other settings; repeat them, or change --out")
    base.check_same_rules(study.user_attrs.get("house_rules"), f"the study {folder}")
    study.set_user_attr("version", VERSION)
    study.set_user_attr("config", study.user_attrs.get("config", described))
    study.set_user_attr("house_rules", base.house_rules)
    for trial in study.get_trials(states=(TrialState.RUNNING,)):
        study.tell(trial.number, state=TrialState.FAIL)
    seed = derive_seed("tuning", base.seed, len(study.trials)) % 2**32
    study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=6, constant_liar=True)
    return study


def released_settings(base: Config, folder: Path) -> dict[str, Any] | None:
    """Those of a study from before `architecture` was a setting, whose preset has since changed."""
    path = (folder / "study.sqlite3").resolve()
    with suppress(*_DAMAGE, OSError), quiet_optuna():  # `open_study` says what is wrong
        if path.stat().st_size:
            stored = tomllib.loads(_loaded(path, base).user_attrs["config"])
            if stored["game"] == base.spec.id and not stored.keys() & {"architecture", "network"}:
                return stored
    return None


def _loaded(path: Path, base: Config) -> optuna.Study:
    # Optuna and SQLAlchemy each read a URL as a template, so the path stays out of it.
    connect = partial(sqlite3.connect, str(path))
    with closing(connect()) as database:
        if (verdict := database.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict)
    # With no pool the file is closed between calls, and Windows lets it be moved.
    engine = {"creator": connect, "poolclass": NullPool}
    return optuna.create_study(
        storage=optuna.storages.RDBStorage("sqlite://", engine_kwargs=engine),
        study_name="rainbow",
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(
            n_startup_trials=4, n_warmup_steps=base.evaluations // 2
        ),
        load_if_exists=True,
    )


def finish_trial(study: optuna.Study, trial: optuna.Trial, score: float | None) -> None:
    """A trial with no score counts as pruned."""
    trial.set_user_attr("sha256", _checksum(trial, score))
    study.tell(trial, score, TrialState.PRUNED if score is None else TrialState.COMPLETE)


def _checksum(trial: optuna.Trial | FrozenTrial, score: float | None) -> str:
    """SQLite notices a broken page, but not a changed number."""
    return hashlib.sha256(json.dumps([trial.params, score], sort_keys=True).encode()).hexdigest()
