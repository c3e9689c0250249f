"""Searching PPO's settings with Optuna."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna
import tomli_w
from optuna.trial import TrialState

from rainbow_agents.cluster import Cluster
from rainbow_envs.support.checks import whole_number
from rainbow_envs.support.errors import InputError
from rainbow_envs.support.files import PathLike
from rainbow_envs.support.outputs import write_atomically
from rainbow_envs.support.signals import deferring_signals
from rainbow_training.runs.config import Config
from rainbow_training.runs.configuring import given_keys, make_config
from rainbow_training.runs.folder import RunFolder, unless_held_open
from rainbow_training.runs.limits import check_size
from rainbow_training.runs.starting import Session
from rainbow_training.tuning.cluster import run_trials
from rainbow_training.tuning.study import (
    BEST,
    finish_trial,
    open_study,
    quiet_optuna,
    released_settings,
)
from rainbow_training.tuning.trials import Verdict, run_trial

_DONE = (TrialState.COMPLETE, TrialState.PRUNED)
_N_STEPS, _BATCH_SIZES = (16, 32), (512, 1024, 2048)


_SEARCHED: dict[str, Callable[[optuna.Trial, str], Any]] = {
    "learning_rate": lambda trial, name: trial.suggest_float(name, 5e-4, 8e-3, log=True),
    "ent_coef": lambda trial, name: trial.suggest_float(name, 2e-3, 5e-2, log=True),
    "gamma": lambda trial, name: trial.suggest_categorical(name, [0.97, 0.99, 0.995, 1.0]),
    "gae_lambda": lambda trial, name: trial.suggest_float(name, 0.5, 0.95, step=0.05),
    "n_steps": lambda trial, name: trial.suggest_categorical(name, _N_STEPS),
    "batch_size": lambda trial, name: trial.suggest_categorical(name, _BATCH_SIZES),
    "n_epochs": lambda trial, name: trial.suggest_int(name, 1, 3),
}


def _one_by_one(
    study: optuna.Study, count: int, config_for: Callable[[optuna.Trial], Config]
) -> Iterator[tuple[optuna.Trial, Verdict]]:
    for _ in range(count):
        trial = study.ask()

        def should_prune(evaluation: int, score: float, trial: optuna.Trial = trial) -> bool:
            trial.report(score, evaluation)
            return trial.should_prune()

        with deferring_signals() as interrupted:  # a trial that has ended is recorded first
            session = Session.of(config_for(trial), False, lambda _: interrupted.is_set())
            yield trial, run_trial(session, should_prune)


def _keep_best(study: optuna.Study, base: Config, path: Path) -> None:
    if study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,)):
        best = Config.from_layers(base.spec.id, base.to_dict(), study.best_params)
        with unless_held_open(path):
            write_atomically(path, tomli_w.dumps(best.to_dict()))


def tune(
    game: str,
    out: PathLike,
    *,
    trials: int = 20,
    preset: str = "quick",
    config: PathLike | None = None,
    report: Callable[[str], None] = lambda line: None,
    cluster: Cluster | None = None,
    **settings: Any,
) -> optuna.Study:
    """Run trials until the study in `out` has `trials`, and keep the best in `out/best.toml`.

    A setting that you give is held at that value, and is not searched.
    """
    return search(game, Path(out), trials, preset, config, settings, report, cluster)


def search(
    game: str,
    folder: Path,
    trials: int,
    preset: str,
    config: PathLike | None,
    settings: dict[str, Any],
    report: Callable[[str], None],
    cluster: Cluster | None,
) -> optuna.Study:
    base = make_config(game, preset, config, settings)
    if saved := released_settings(base, folder):
        base = make_config(game, preset, config, settings, saved)
    trials = whole_number(trials, "trials", 1, 100_000)
    given = given_keys(config, settings)
    if not (searched := {name: each for name, each in _SEARCHED.items() if name not in given}):
        raise InputError(f"nothing is left to search; leave out some of {', '.join(_SEARCHED)}")
    # Checked first, since a mistake would bind the study to the wrong settings.
    largest = {"n_steps": max(_N_STEPS), "batch_size": max(_BATCH_SIZES)}
    check_size(replace(base, **{key: largest[key] for key in largest.keys() & searched}))  # type: ignore[arg-type]
    if cluster is None:
        Session.of(base, False, lambda _: False)

    def config_for(trial: optuna.Trial) -> Config:
        suggested = {name: suggest(trial, name) for name, suggest in searched.items()}
        # A trial keeps no files. The best settings still have `keep_checkpoints`.
        return Config.from_layers(game, base.to_dict(), suggested, {"keep_checkpoints": 0})

    with RunFolder(folder).locked(), quiet_optuna():
        study = open_study(base, folder)
        _keep_best(study, base, folder / BEST)
        count = trials - len(study.get_trials(deepcopy=False, states=_DONE))
        for trial, verdict in (
            run_trials(cluster, study, base, count, config_for)
            if cluster and count > 0
            else _one_by_one(study, count, config_for)
        ):
            trial.set_user_attr("verdict", verdict.text)
            finish_trial(study, trial, verdict.score)
            _keep_best(study, base, folder / BEST)
            values = ", ".join(f"{name} {value:.4g}" for name, value in trial.params.items())
            report(f"trial {trial.number}: {verdict.text}; {values}")
    return study
